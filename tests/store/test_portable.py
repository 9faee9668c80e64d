import pytest

from context_lifecycle.config.portable import Portable

pytestmark = pytest.mark.usefixtures("scratch_environment")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("cat /srv/app/src/a.py", "cat src/a.py"),
        ("cd /srv/app && ls", "cd . && ls"),
        ("ls /srv/app2 /mnt/srv/app", "ls /srv/app2 /mnt/srv/app"),
        ("cat /srv/a…: no such file", "cat …: no such file"),
        ("cat /etc/ho…", "cat /etc/ho…"),
    ],
)
def test_the_checkouts_own_path_is_not_kept(text, kept):
    assert Portable("/srv/app").text(text) == kept
