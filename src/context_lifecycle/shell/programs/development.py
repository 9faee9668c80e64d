"""What development tools do to their operands. `rows.py` explains the notation."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.programs.rows import Table

_PYTHON = ".py,.pyi,.ipynb"
_WEB = ".js,.jsx,.mjs,.cjs,.ts,.tsx,.vue,.svelte"
_CHECKS = "--diff,--check-only:edit>peek"
_INSTALL = "url... +state -i,--index-url,--extra-index-url,--registry=url"
_REMOVE = "package... +state"
_PIP: Table = {
    "install download wheel sync": _INSTALL,
    "uninstall": _REMOVE,
    "compile": "peek... -o,--output-file=write +build",
    " list show freeze check index inspect debug tree help config cache": "",
}
_UV_RUN = (
    "command --with,--python,-p,--extra,--group,--package,--project,--from,--spec,--index,"
    "--with-requirements,--with-editable,--only-group= --directory=cd"
)
_TASKS = "task -- --fix,--write,-u,--updateSnapshot:>state +build"
_NODE_PACKAGES: Table = {
    "-": "--filter,-F,--workspace= --prefix,-C,--cwd,--dir=cd",
    "install i ci add update up upgrade remove rm uninstall un link dedupe prune": _INSTALL,
    "init create publish version rebuild": "+state",
    "unpublish": "+!destroy-data +state",
    "audit": {"fix": "+state", "*": ""},
    "pkg config": {"set delete fix": "+state", "*": ""},
    "ls list ll view info show outdated why explain root bin prefix whoami search help": "",
    "exec x dlx": "command -p,--package= -c,--call=shell",
    "test t": "+test -- -u,--updateSnapshot:>state",
    "run run-script": _TASKS,
    "*": _TASKS,
}
_PYTHON_PROJECT: Table = {
    "-": "-C,--directory=cd",
    "run": "command",
    "install add sync lock update init new publish": "+state",
    "remove uninstall": _REMOVE,
    " show list check info graph version env": "",
    "*": "+build",
}
_COMPOSE: Table = {
    "-": "-f,--file,-p,--project-name,--profile=",
    "ps logs config ls images top version": "",
    "down": "+build",
    "build": "+build",
}

DEVELOPMENT: Table = {
    # Tests and builds
    "pytest py.test": "peek... +test -k,-m,-p,-n,-c,-o,-W,--cov,--rootdir,--tb="
    " --junitxml,--junit-xml,--html=write",
    "unittest doctest tox nox nose2 mocha ava rspec phpunit ctest bats": "+test",
    "playwright cypress": {"install": "+state", "*": "+test"},
    "jest vitest": "peek... +test -t= -u,--update,--updateSnapshot:>state",
    "coverage": {"run": "+test", "*": "+build -o,-d=output"},
    "make gmake just task rake ninja": "task... +build -C,--directory=cd -f,-j,-o="
    " -n,--list:task>text",
    "mvn mvnw gradle gradlew sbt bazel bazelisk turbo nx mix": "+test",
    "cmake meson webpack vite esbuild rollup next sphinx-build mkdocs build compileall": "+build",
    "py_compile javac rustc": "peek... +build",
    "gcc g++ cc c++ clang clang++": "peek... +build -o=write -I,-L,-D=",
    "tsc": "+test",
    "go": {
        "test vet": "+test",
        "build": "+build -o=write",
        "fmt fix": "edit...=. .go",
        "get install generate": "+state",
        "mod": {"tidy init edit vendor": "+state -diff:state>skip", "*": "+build"},
        "version env list doc": "",
    },
    "cargo": {
        "test nextest check bench": "+test",
        "clippy": "+test --fix:>state",
        "build doc b": "+build",
        "fmt": f"edit...=. .rs -- -p,--package= {_CHECKS} +lint",
        "add remove rm update install uninstall fix new init publish": "+state",
        " tree metadata search version": "",
    },
    "dotnet swift": {"test": "+test", "build restore": "+build", "add remove format": "+state"},
    "deno": {"test check lint": "+test", "fmt": f"edit...=. {_WEB} {_CHECKS}"},
    # Linters and formatters
    "mypy pyright basedpyright flake8 pylint pycodestyle pyflakes bandit shellcheck yamllint"
    " hadolint actionlint vulture ty": "peek... +lint",
    "ruff": {
        "check": f"peek...=. {_PYTHON} --select,--extend-select,--config,--output-format,"
        "--target-version,--line-length= -o,--output-file=write"
        " --fix,--fix-only,--add-noqa:peek>edit --diff,--no-fix:edit>peek +lint",
        "format": f"edit...=. {_PYTHON} --config,--line-length,--target-version,"
        f"--stdin-filename= {_CHECKS} --stdin-filename:edit>peek",
        "*": "",
    },
    "black": f"edit... {_PYTHON} -l,--line-length,-t,--target-version,--config,-c= {_CHECKS}",
    "isort": f"edit... {_PYTHON} --profile,-l,--line-length,-p= {_CHECKS} -c,-d:edit>peek",
    "2to3": f"peek... {_PYTHON} -w:peek>edit",
    "pyupgrade": f"edit... {_PYTHON}",
    "autopep8 autoflake yapf docformatter": f"peek... {_PYTHON} -i,--in-place:peek>edit",
    "prettier": f"peek... {_WEB},.json,.md,.css,.scss,.html,.yaml,.yml --config,--ignore-path,"
    "--parser,--log-level,--tab-width,--print-width= -w,--write:peek>edit",
    "eslint oxlint stylelint": f"peek...=. {_WEB},.css -c,--config,--ext,-f,--format,"
    "--max-warnings,--rule= -o,--output-file=write --fix:peek>edit +lint",
    "biome": f"text peek...=. {_WEB},.json --write,--fix,--apply:peek>edit +lint",
    "markdownlint markdownlint-cli2": "peek... .md -c,--config= -f,--fix:peek>edit +lint",
    "mdformat": f"edit... .md --wrap= {_CHECKS}",
    "codespell typos": "peek...=. -L= -w,--write-changes:peek>edit +lint",
    "gofmt goimports gofumpt": "peek... .go -w:peek>edit",
    "shfmt": "peek... .sh -i= -w,--write:peek>edit",
    "golangci-lint": "+lint --fix:>state",
    "rustfmt": f"edit... .rs --edition= {_CHECKS}",
    "clang-format": "peek... --style,-style= -i:peek>edit",
    "rubocop": "peek...=. .rb -a,-A,--autocorrect,--auto-correct:peek>edit +lint",
    "pre-commit": {"install uninstall autoupdate": "+state", "*": "+test"},
    "json.tool": "read write --indent=",
    "sd": "pattern text edit... -p,--preview:edit>read",
    # Package managers
    "pip": _PIP,
    "uv": {
        "-": "--directory=cd --project=",
        "run": _UV_RUN,
        "pip": _PIP,
        "tool": {"run": _UV_RUN, "uninstall": _REMOVE, "list dir": "", "*": "+state"},
        "add sync lock init publish": "+state",
        "remove": _REMOVE,
        "venv": "place...=.venv -p,--python=",
        "export": "-o,--output-file=write",
        " tree version help": "",
        "*": "+build",
    },
    "uvx": _UV_RUN,
    "pipx": {"run": _UV_RUN, "uninstall": _REMOVE, "list": "", "*": "+state"},
    "venv virtualenv": "place... -p,--python,--prompt=",
    "poetry pdm pipenv hatch rye pixi": _PYTHON_PROJECT,
    "conda mamba micromamba": {
        "run": "command -n,--name,-p,--prefix=",
        "install create update": "+state",
        "remove uninstall": _REMOVE,
        "list info search activate deactivate": "",
    },
    "npm pnpm bun": _NODE_PACKAGES,
    "yarn": {**_NODE_PACKAGES, "": "+state"},
    "npx bunx pnpx": "command -p,--package= -c,--call=shell",
    "bundle": {"exec": "command", " install update add remove": "+state", "list show check": ""},
    "apt apt-get dnf yum apk brew gem composer snap": {
        "install add remove del purge uninstall update upgrade autoremove require": "+state"
        " -s,--simulate:state>skip",
        "list show search info policy outdated": "",
    },
    "rustup nvm pyenv rbenv corepack": {
        "install update default enable use global local": "+state",
        "component target toolchain": {"list": "", "*": "+state"},
    },
    "concurrently": "shell... -n,--names,-c=",
    "nodemon": "-x,--exec=shell +unknown",
    "dotenv": "command -e,-f=load",
    "direnv": {"exec": "text command"},
    "mise asdf": {"exec x": "command"},
    "hyperfine": "shell... -w,--warmup,-r,--runs= -p,--prepare=shell",
    # Services. What runs in a container or on another machine is out of sight.
    "docker podman": {
        "-": "-H,--host,--context=",
        " ps images logs inspect version info stats top history port diff": "",
        "build buildx pull": "+build",
        "compose": _COMPOSE,
        "volume": {"prune": "+unknown +!destroy-data", "ls inspect": ""},
        "system": {"prune": "+unknown --volumes:>!destroy-data", "df info": ""},
        "cp": "peek text +unknown",
    },
    "oc lxc incus limactl vagrant multipass nerdctl adb gcloud fly heroku": "+unknown",
    "docker-compose": _COMPOSE,
    "kubectl": {
        "-": "-n,--namespace,--context=",
        "get describe logs top version explain diff api-resources": "",
        "apply create patch scale": "+state -f,--filename=peek",
        "delete": {
            "-": "-n,--namespace=",
            "namespace namespaces ns": "+state +!destroy-data",
            "*": "+state",
        },
    },
    "terraform tofu": {
        "-": "-chdir=cd",
        "fmt": "edit...=. .tf -check:edit>peek",
        "validate plan": "+build",
        "show output version": "",
        "apply": "+state -destroy:>!destroy-data",
        "destroy": "+state +!destroy-data",
        "init import": "+state",
    },
    "gh": {
        "pr issue release run workflow label gist": {
            "-": "-R,--repo=",
            "list view status diff checks watch": "",
            "download": "+unknown",
            "*": "peek... +state -t,--title,-b,--body,-l,--label,-B,--base,-H,--head,-n,--notes="
            " -F,--body-file,--notes-file=read",
        },
        "repo": {"delete": "+state +!destroy-data", "view list": "", "clone": "+unknown"},
        "search status auth": "",
        "api": "+download +build",
    },
    "sqlite3 duckdb": "peek sql... +unknown +sql-input -cmd=sql -separator,-init=",
    "psql mysql mariadb": "+unknown +sql-input -c,--command,-e,--execute=sql -f,--file=read",
    "redis-cli": "sql +unknown -h,-p,-n,-u,-a=",
    "dropdb": "+unknown +!destroy-data",
}
