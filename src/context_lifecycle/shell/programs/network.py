"""Programs that fetch."""

from __future__ import annotations

from context_lifecycle.shell.options import Options
from context_lifecycle.shell.programs.rows import ROLES, Row
from context_lifecycle.shell.syntax import DOWNLOADED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

_CURL_DATA = "-d --data --data-binary --data-ascii --data-urlencode --json -F --form -H --header"
_CURL = (
    f"fetch... --url,-x,--proxy=fetch -T,--upload-file,-K,--config=read"
    f" {_CURL_DATA.replace(' ', ',')}="
    " -D,--dump-header,-c,--cookie-jar,--trace,--trace-ascii,--stderr=write"
    " -o,--output,--output-dir="
    " -X,--request,-u,--user,-A,--user-agent,-e,--referer,-b,--cookie,-m,--max-time,-w,--write-out,"
    "--connect-timeout,--retry,--retry-delay,--retry-max-time,--data-raw,--form-string,-r,--range,"
    "-E,--cacert,--resolve,--connect-to,--proto,--limit-rate,-C,--max-redirs,--unix-socket,"
    "--noproxy,--interface,--oauth2-bearer,--url-query,-z,-y,-Y="
)
_WGET = (
    "fetch... -o,-a,--output-file=write -i,--input-file,--post-file,--body-file=read"
    " -O,--output-document,-P,--directory-prefix,--header,--post-data,--body-data,--method,-U,"
    "--user-agent,-T,--timeout,-t,--tries,--user,--password,-e,-w,-l,-A,-R,--referer="
)


def _file_name(url: str) -> str:
    return (
        url.partition("?")[0].split("://")[-1].partition("/")[2].rpartition("/")[2] or "index.html"
    )


def _download(call: Call, row: str) -> Options:
    parsed = Row(row)
    options = parsed.parse(call.args)
    parsed.apply(call, options)
    call.output = DOWNLOADED
    return options


def curl(call: Call) -> None:
    options = _download(call, _CURL)
    for name, value in options.given:
        field = value.partition("=")[2] if name in ("-F", "--form") else value
        if name in _CURL_DATA.split() and field[:1] in ("@", "<") and field[:2] != "<?":
            call.read(field[1:].partition(";")[0])
        elif name in ("--resolve", "--connect-to"):
            call.fetch(value.split(":", 2)[-1])
    if options.value("-X --request").upper() == "DELETE":
        from context_lifecycle.shell.programs.services import judge

        judge(call, "curl", call.args)
    files = options.values("-o --output")
    if options.has("-O --remote-name --remote-name-all"):
        files += map(_file_name, options.operands)
    call.enter(options.value("--output-dir", "."))
    for word in files:
        ROLES["save"](call, word)


def wget(call: Call) -> None:
    options = _download(call, _WGET)
    if options.has("-O --output-document"):
        ROLES["save"](call, options.value("-O --output-document"))
    elif not options.has("--spider"):
        call.enter(options.value("-P --directory-prefix", "."))
        for url in options.operands:
            ROLES["save"](call, _file_name(url))


def httpie(call: Call) -> None:
    options = _download(call, "-o,--output=write -a,--auth,-A,--timeout,-p,--print,--session=")
    operands = options.operands
    url, *items = operands[bool(operands) and operands[0].isalpha() :] or [""]
    call.fetch(url)
    for item in items:
        if "@" in item:
            call.peek(item.partition("@")[2])
