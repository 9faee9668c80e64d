"""What can be made again, and so stays writable out of scope: outputs, packages and caches."""

from __future__ import annotations

import base64
import glob
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch

from context_lifecycle.guard.safety.dangers import GENERATED
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.registry import client_hosts
from context_lifecycle.io.files import list_names

CACHES_VARIABLE = "CL_SANDBOX_CACHES"

# A leading dot is left off before a folder's name is looked up here.
_OUTPUT_FOLDERS = (
    *GENERATED,
    *("*cache", "*caches", "__*__", "*.egg-info", "eggs", "tox", "nox", "hypothesis", "htmlcov"),
    *("coverage", "nyc_output", "next", "nuxt", "output", "turbo", "vite", "svelte-kit", "astro"),
    *("angular", "docusaurus", "storybook-static", "test-results", "playwright-report"),
    *("bower_components", "pnpm-store", "bundle", "deps", "Pods", "DerivedData", "dart_tool"),
    *("gradle", "kotlin", "bin", "obj", "_build", "_site", "build-*", "*-build", "cmake-build-*"),
    *("dist-*", "zig-out", "stack-work", "CMakeFiles", "gen", "generated", "temp", "log", "logs"),
)
# Tools leave these in a folder that they made, whatever it is called.
_OUTPUT_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "CMakeCache.txt", "build.ninja")
_OUTPUT_FILES = (
    *("/__pycache__", ".pyc", ".o", ".obj", ".class", "/a.out", ".tsbuildinfo"),
    *("/.coverage", "/coverage.xml", "/.eslintcache"),
)

_CACHE_HOMES = ("~/.cache", "${XDG_CACHE_HOME:-~/.cache}", "~/Library/Caches")
_OTHER_CACHES = (
    *("~/.cargo/registry", "~/.cargo/git", "~/go/pkg", "~/.m2/repository", "~/.nuget/packages"),
    *("~/.local/share/pnpm/store", "~/.yarn/berry/cache", "~/.bun/install/cache"),
)
_GRADLE_HOME = "${GRADLE_USER_HOME:-~/.gradle}"
# Its `init.d` and `gradle.properties` bind every later build, and so are not among these.
_GRADLE_FOLDERS = ("caches", "native", "daemon", ".tmp", "wrapper", "workers", "notifications")
_GRADLE_PROJECT = ("gradlew", "settings.gradle*", "build.gradle*")
# From a cache home. A project runs what is in these, and nothing would notice a change.
_ENVIRONMENTS = ("pypoetry/virtualenvs/*/", "virtualenvs/*/", "prek/hooks/*/", "prek/repos/*/")
_ANY_VENV = ("*/pyvenv.cfg", "*/*/pyvenv.cfg")


def is_output(path: str) -> bool:
    """Tells whether an ignored path is a folder of a build's output, packages or a cache."""
    if not os.path.isdir(path):
        return False
    name = os.path.basename(path).removeprefix(".")
    is_named = any(fnmatch(name, pattern) for pattern in _OUTPUT_FOLDERS)
    return is_named or any(os.path.exists(f"{path}/{marker}") for marker in _OUTPUT_MARKERS)


def is_leftover(path: str) -> bool:
    """Tells whether a build or a test run leaves this among the sources, and has to replace it."""
    return path.endswith(_OUTPUT_FILES)


def caches_to_make(env: Mapping[str, str], checkouts: Sequence[str]) -> list[str]:
    """Lists the caches to make before a run, since the home takes no new folder during one."""
    named = [*_CACHE_HOMES[:2], "~/.npm", *env.get(CACHES_VARIABLE, "").split(":")]
    is_gradle_project = any(matches(checkout, _GRADLE_PROJECT) for checkout in checkouts)
    if is_gradle_project or os.path.isdir(expand(_GRADLE_HOME, env)):
        named += [f"{_GRADLE_HOME}/{name}" for name in _GRADLE_FOLDERS]
    return list(filter(os.path.isabs, (expand(template, env) for template in named)))


def caches(env: Mapping[str, str], checkouts: Sequence[str]) -> list[str]:
    """Returns every cache that is writable if it exists."""
    others = (expand(template, env) for template in (*_CACHE_HOMES, *_OTHER_CACHES))
    return [*caches_to_make(env, checkouts), *others]


def gradle_options(env: Mapping[str, str]) -> dict[str, str]:
    """Keeps Gradle from handing a build to a daemon that runs outside the sandbox."""
    is_used = os.path.isdir(expand(_GRADLE_HOME, env))
    return {"GRADLE_OPTS": "-Dorg.gradle.daemon=false"} if is_used else {}


def environments(env: Mapping[str, str], checkouts: Sequence[str]) -> Iterator[str]:
    """Yields other projects' environments in the caches, and the code that clients keep there.

    Each is named alone, so that the folder around them still takes a new one.
    """
    own = list(map(_poetry_tag, checkouts))
    for home in {expand(template, env) for template in _CACHE_HOMES}:
        found = map(os.path.dirname, matches(home, (*_ENVIRONMENTS, *_ANY_VENV)))
        yield from (path for path in found if not any(tag in path for tag in own))
        yield from (f"{home}/{host.name}" for host in client_hosts())
        for clone in map(os.path.dirname, matches(home, ["pre-commit/repo*/"])):
            # pre-commit installs a hook's environment in its clone, when the hook first runs.
            is_installed = matches(clone, ["*env-*"])
            yield from [clone] if is_installed else (f"{clone}/{n}" for n in list_names(clone))


def _poetry_tag(checkout: str) -> str:
    """Poetry puts this digest of a project's path in the name of its environment."""
    digest = hashlib.sha256(os.fsencode(checkout)).digest()
    return f"-{base64.urlsafe_b64encode(digest).decode()[:8]}-py"


def matches(folder: str, patterns: Sequence[str]) -> list[str]:
    return [path for pattern in patterns for path in glob.glob(f"{glob.escape(folder)}/{pattern}")]
