"""What development tools do to their operands. `rows.py` explains the notation."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.programs.rows import Table

_PYTHON = ".py,.pyi,.ipynb"
_WEB = ".js,.jsx,.mjs,.cjs,.ts,.tsx,.vue,.svelte"
_CHECKS = "--diff,--check-only:edit>peek"
_INDEXES = "url... -i,--index-url,--extra-index-url,--registry=url"
_REMOVE = "package... +state"
_PIP: Table = {
    "install sync": f"{_INDEXES} +install -t,--target,--prefix=project"
    " -t,--target,--prefix:install>skip",
    "download wheel": f"{_INDEXES} +here -d,--dest,-w,--wheel-dir=project"
    " -d,--dest,-w,--wheel-dir:here>skip",
    "uninstall": "package... +install",
    "compile": "peek... -o,--output-file=write +build",
    " list show freeze check index inspect debug tree help config cache": "",
}
_GO = (
    "- -o,-coverprofile,-cpuprofile,-memprofile,-blockprofile,-mutexprofile,-trace=product -C=cd"
    " -tags,-ldflags,-gcflags,-mod,-run,-p="
)
_UV_RUN = (
    "command --with,--python,-p,--extra,--group,--package,--project,--from,--spec,--index,"
    "--with-requirements,--with-editable,--only-group= --directory=cd"
)
_TASKS = "task -- --fix,--write,-u,--updateSnapshot:>here +build"
_NODE_PACKAGES: Table = {
    "-": "--filter,-F,--workspace= --prefix,-C,--cwd,--dir=cd",
    "install i ci add update up upgrade remove rm uninstall un dedupe prune": f"{_INDEXES} +here"
    " -g,--global:here>state --prefix,-C,--cwd,--dir=cd",
    "init create version rebuild": "+here",
    "link": "+state",
    "publish deprecate": "+publish",
    "dist-tag": {"add rm": "+publish", "*": ""},
    "npm": {"publish": "+publish", "*": "+build"},
    "unpublish": "+!destroy-data +publish",
    "audit": {"fix": "+here", "*": ""},
    "pkg": {"set delete fix": "+here", "*": ""},
    "config": {"set delete fix": "+state", "*": ""},
    "ls list ll view info show outdated why explain root bin prefix whoami search help": "",
    "exec x dlx": "command -p,--package= -c,--call=shell",
    "test t": "+test -- -u,--updateSnapshot:>state",
    "run run-script": _TASKS,
    "*": _TASKS,
}
_PYTHON_PROJECT: Table = {
    "-": "-C,--directory=cd",
    "run": "command",
    "install add sync lock update init new": "+here",
    "fmt format": "+here",
    "publish upload": "+publish",
    "remove uninstall": _REMOVE,
    " show list check info graph version env": "",
    "*": "+build",
}
_CONTAINER_OPTIONS = (
    "-e,--env,-u,--user,-w,--workdir,-v,--volume,-p,--publish,--name,"
    "--network,--net,--entrypoint,--mount,--platform,-l,--label,-h,--hostname,--link,--add-host,"
    "-m,--memory,--cpus,--gpus,--restart,--volumes-from,--index,--pull,--cap-add,--device,"
    "--shm-size,--ulimit,--log-driver,--security-opt,--tmpfs,--expose,--dns,--health-cmd,--ipc,"
    "--pid,--cap-drop,--runtime,--userns,--group-add,--network-alias="
)
_IN_CONTAINER: Table = {
    "exec": f"text contained-command {_CONTAINER_OPTIONS}",
    "run": f"text image-command {_CONTAINER_OPTIONS}",
}
_IN_POD = "-c,--container,-n,--namespace,--context,--image,--restart,--env,--target,--overrides="
_COMPOSE: Table = {
    "-": "-f,--file,-p,--project-name,--profile,--project-directory=",
    "exec run": _IN_CONTAINER["exec"],  # a service's new container has its volumes
    "ps logs config ls images top version": "",
    "down": "+build",
    "build": "+build",
}

DEVELOPMENT: Table = {
    # Tests and builds
    "pytest py.test": "peek... +test -k,-m,-p,-n,-c,-o,-W,--cov,--rootdir,--tb="
    " --junitxml,--junit-xml,--html=write",
    "unittest doctest nose2 mocha ava rspec phpunit ctest bats": "+test",
    "tox nox": "+test -e,-s,--session,--sessions=formatter",
    "playwright cypress": {"install": "+state", "*": "+test"},
    "jest vitest": "peek... +test -t= -u,--update,--updateSnapshot:>state",
    "coverage": {"run": "+test", "*": "+build -o,-d=output"},
    "make just task rake ninja poe invoke inv mage doit": "task... +build -C,--directory=cd"
    " -f,-j,-o= -n,--list,--just-print,--dry,--show,--summary,--help:task>text"
    " --fix,--write:>here",
    "mvn mvnw gradle gradlew sbt bazel bazelisk turbo nx mix moon lerna": "formatter... +test"
    " -t,--target,--targets=formatter -x,--exclude-task,--task,-p,-pl,-P,-D,--tests,--filter,"
    "--scope= --check-formatted,--help,-m:formatter>text",
    "cmake meson webpack vite esbuild rollup next sphinx-build mkdocs build compileall": "+build",
    "py_compile javac": "peek... +build",
    "rustc swiftc": "peek... +build - -o=product",
    "gcc g++ cc c++ clang clang++": "peek... +build - -o=product -I,-L,-D=",
    "tsc": "+test",
    "go": {
        "-": "-C=cd",
        "test vet": f"+test {_GO}",
        "build": f"+build {_GO}",
        "fmt fix": f"edit...=. .go {_GO} -n,-diff:edit>peek",
        "get generate": "+here - -n:here>skip",
        "install": "+state - -n:state>skip",
        "mod work": {
            "tidy init edit vendor use": "+here - -diff,-json,-print:here>skip",
            "*": "+build",
        },
        "version env list doc": "",
    },
    "cargo": {
        "test nextest check bench": "+test",
        "clippy": "+test --fix:>here",
        "build doc b": "+build",
        "fmt": f"edit...=. .rs -- -p,--package= {_CHECKS} +lint",
        "add remove rm update fix": "+here",
        "new init": "project...=. --name,--vcs,--edition=",
        "install uninstall": "+state",
        "publish yank": "+publish -n:publish>skip",
        "make xtask": "task +build",
        " tree metadata search version": "",
    },
    "dotnet swift": {
        "tool": {"run": "command"},
        "test": "+test",
        "build restore": "+build",
        "add remove format new": "+here",
    },
    "deno": {
        "eval": "javascript",
        "test check lint": "+test",
        "fmt": f"edit...=. {_WEB} {_CHECKS}",
        "task": _TASKS,
    },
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
    "gofmt goimports gofumpt": "peek... .go - -local,-r= -w:peek>edit",
    "shfmt": "peek... .sh -i= -w,--write:peek>edit",
    "golangci-lint": "+lint --fix:>here fmt:>here -d,--diff:here>skip",
    "rustfmt": f"edit... .rs --edition= {_CHECKS}",
    "clang-format": "peek... --style,-style= -i:peek>edit",
    "rubocop": "peek...=. .rb -a,-A,--autocorrect,--auto-correct:peek>edit +lint",
    "pre-commit": {
        "install uninstall autoupdate": "+here",
        "run": "formatter +test --files=",
        "*": "+test",
    },
    "json.tool": "read write --indent=",
    "sd": "pattern text edit... -p,--preview:edit>read",
    # Package managers
    "pip": _PIP,
    "uv": {
        "-": "--directory=cd --project=",
        "run": _UV_RUN,
        "pip": {
            **_PIP,
            "install sync": f"{_INDEXES} +here --system:here>state"
            " -p,--python,--target=project -p,--python,--target:here>skip",
        },
        "tool": {"run": _UV_RUN, "uninstall": _REMOVE, "list dir": "", "*": "+state"},
        "add sync lock": "+here",
        "init": "project...=. --name,-p,--python=",
        "publish upload": "+publish",
        "format": "+here --diff:here>skip",
        "remove": "package... +here",
        "venv": "place...=.venv -p,--python=",
        "export": "-o,--output-file=write",
        " tree version help": "",
        "*": "+build",
    },
    "uvx": _UV_RUN,
    "pipx": {"run": _UV_RUN, "uninstall": _REMOVE, "list": "", "*": "+state"},
    "venv virtualenv": "place... -p,--python,--prompt=",
    "poetry": _PYTHON_PROJECT,
    "pdm pipenv rye pixi": {**_PYTHON_PROJECT, "run": "task-or-command -e,--environment="},
    "hatch": {**_PYTHON_PROJECT, "run": "in-environment"},
    "conda mamba micromamba": {
        "run": "command -n,--name,-p,--prefix=",
        "install create update": "+state",
        "remove uninstall": _REMOVE,
        "list info search activate deactivate": "",
    },
    "npm pnpm": _NODE_PACKAGES,
    "bun": {**_NODE_PACKAGES, "-": f"{_NODE_PACKAGES['-']} -e,--eval=javascript"},
    "yarn": {**_NODE_PACKAGES, "": "+here"},
    "npx bunx pnpx": "command -p,--package= -c,--call=shell",
    "bundle": {
        "exec": "command",
        " install update add remove init": "+here",
        "list show check": "",
    },
    "composer": {
        "install update require remove init": "+here",
        "exec": "command",
        "run run-script": _TASKS,
        "show info outdated search validate": "",
        "*": "formatter +unknown",
    },
    "apt apt-get dnf yum apk brew gem snap": {
        "install add remove del purge uninstall update upgrade autoremove": "+state"
        " -s,--simulate:state>skip",
        "list show search info policy outdated": "",
    },
    "pyenv rbenv nodenv fnm volta asdf": {
        "exec run": "command --using,--node,--npm,--yarn=",
        "install default use global local": "+state",
    },
    "rustup nvm": {
        "exec run": "text command",
        "install update default use": "+state",
        "component target toolchain": {"list": "", "*": "+state"},
    },
    "concurrently": "shell... -n,--names,-c=",
    "nodemon": "-x,--exec=shell +unknown",
    "dotenv": "command -e,-f=load",
    "dotenvx foreman devbox railway": {"run": "command -f,-e=load -s,--service="},
    "corepack": {"enable disable install prepare use up": "+state", "*": "command"},
    "spring symfony": "command",
    "sail": "contained-command",
    "direnv": {"exec": "text command"},
    "hyperfine": "shell... -w,--warmup,-r,--runs= -p,--prepare=shell",
    # Services. `service_tables.py` says which of their commands destroy data.
    "docker podman nerdctl": {
        "-": "-H,--host,--context,-c,--config,-l,--log-level=",
        " ps images logs inspect version info stats top history port diff": "",
        "build buildx pull": "+build",
        "compose": _COMPOSE,
        **_IN_CONTAINER,
        "container": _IN_CONTAINER,
        "volume": {"ls inspect": ""},
        "system": {"df info": ""},
        "cp": "peek text +unknown",
    },
    "lxc incus limactl multipass": {"exec shell": "text contained-command", "*": "+unknown"},
    "vagrant": {"ssh": "+unknown -c,--command=remote-shell", "*": "+unknown"},
    "gcloud": "+unknown --command=remote-shell",
    "ansible": "+unknown -a,--args=remote-shell -i,-m,-u,-e,-l=",
    "adb": {"-": "-s,-t,-H,-P=", "shell exec-out": "contained-line", "*": "+unknown"},
    "heroku": {
        "run run:detached": "contained-line -a,--app,-r,--remote,-s,--size,-e=",
        "*": "+unknown",
    },
    "fly flyctl": {"ssh": "+unknown -C,--command=contained-shell", "*": "+unknown"},
    "docker-compose podman-compose": _COMPOSE,
    "kubectl oc": {
        "-": "-n,--namespace,--context=",
        "get describe logs top version explain diff api-resources": "",
        "apply create patch scale": "+state -f,--filename=peek",
        "delete": "+state",
        "exec rsh debug": f"text contained-command {_IN_POD}",
        "run": f"text image-command {_IN_POD}",
    },
    "terraform tofu": {
        "-": "-chdir=cd",
        "fmt": "edit...=. .tf - -write= -check,-write:edit>peek",
        "validate plan": "+build",
        "show output version": "",
        "apply destroy import": "+state -help:state>skip",
        "init": "+here",
    },
    "gh glab": {
        "-": "-R,--repo=",
        "pr mr issue release run workflow label gist secret variable cache ci": {
            "-": "-R,--repo=",
            " list ls view get status diff checks watch trace lint": "",
            "download": "+unknown",
            "checkout co": "+state",
            "*": "peek... +publish -t,--title,-b,--body,-l,--label,-B,--base,-H,--head,-n,--notes="
            " -F,--body-file,--notes-file=read",
        },
        "repo": {
            "create delete edit fork rename archive unarchive sync transfer": "+publish",
            "view list": "",
        },
        "search status auth": "",
        "api": "+download +build",
    },
}
