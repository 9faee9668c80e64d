"""What the system's own programs do to their operands. `rows.py` explains the notation."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.programs.rows import Table

COMMON: Table = {
    # Harmless
    ": true false sleep wait break continue shopt umask ulimit hash let clear sync": "+silent",
    "date whoami hostname uname id nproc uuidgen": "+word",
    "seq expr yes tr ps pgrep top free uptime lsof ss netstat lsblk lscpu df tty": "",
    "groups locale getconf getent jobs dirs history man help whereis tput bc cal who w": "",
    "dig nslookup host ping vmstat iostat dmesg journalctl nvidia-smi pstree getopts": "",
    "stat tree du eza exa lsattr getfacl namei": "list... -c,--format,-L,-I,-P,-d=",
    # Readers
    "head tail": "read... -n,-c,--lines,--bytes= +sample",
    "sort": "read... -o,--output=write -k,-t,-S,-T= +pass",
    "uniq": "read write -f,-s,-w= +pass",
    "wc cloc md5sum sha1sum sha256sum sha512sum shasum cksum md5 b2sum": "scan...",
    "less more bat batcat tac nl rev od hexdump strings expand fold fmt pr zcat bzcat": "read...",
    "xzcat zless base32 cmp": "read...",
    "comm column join paste cut envsubst readelf objdump nm ldd zipinfo": "read... -d,-f,-t=",
    "file": "list...",
    "xxd": "read write -l,-s,-c,-g=",
    "diff colordiff": "read... -x,-I,-U,-C,--label= -r,--recursive:read>tree",
    "jq gojq": "text read... --arg,--argjson,--indent= -f,--from-file=read -f,--from-file:text>skip"
    " -n,--null-input,--args:read>peek --arg,--argjson:read>peek",
    "yq": "text peek... -o,-p,-I= -i,--inplace,--in-place:peek>write",
    "zgrep": "pattern read...",
    "iconv": "read... -f,-t= -o,--output=write",
    "shuf": "read... -n,-i= -o=write -e:read>text +sample",
    # Writers
    "tee sponge": "save... +pass",
    "touch": "stamp... -d,-t,-r,--date,--reference= +silent",
    "mkdir": "mkdir... -m,--mode= +silent",
    "rm srm trash trash-put": "delete... -r,-R,--recursive:delete>wipe +silent",
    "rimraf": "wipe...",
    "unlink": "delete...",
    "rmdir": "rmdir...",
    "shred": "write... -n,-s= -u,--remove:write>delete",
    "truncate fallocate": "write... -s,--size,-r,-l=",
    "mkfifo dos2unix unix2dos": "write...",
    "vi vim nvim nano emacs ed ex": "write... -c,-u,--cmd= +unknown",
    "chown chgrp": "text owner... --reference:text>skip -R,--recursive:owner>modes +silent",
    "chattr setfacl": "mode... -m,-x= -R:mode>modes",
    "chflags": "text mode... -R:mode>modes",
    "gpg age": "read... -o,--output=write -r,--recipient,-u,-i= +unknown"
    " -k,-K,--list-keys,--list-secret-keys,--export,--recv-keys:read>text",
    "rename": "text write... -n:write>list",
    "split csplit": "read write...=x -l,-b,-n,-a,-C= +unknown",
    # Wrappers
    "sudo doas": "command -u,-g,-h,-p,-C,-U,--user,--group= -D,--chdir=cd +clears",
    "su runuser": "-c,--command=shell -s,-u= +clears",
    "nohup setsid disown coproc": "command +detaches",
    "builtin chronic unbuffer busybox toybox cross-env ccache sccache tini dumb-init"
    " noglob nocorrect - eatmydata": "command",
    "repeat run-as gosu su-exec faketime envchain setarch": "text command",
    "caffeinate": "command -t,-w=",
    "arch": "command - -arch,-d,-e= +word",
    "xcrun": "command - -sdk,--sdk,-toolchain,--toolchain= -f,-find,--find:command>text",
    "sandbox-exec taskpolicy": "command -f,-n,-p,-D,-c,-d,-t,-l=",
    "watchexec": "line -e,--exts,-w,--watch,-i,-f,--filter,-d,--debounce,--shell=",
    "rtk": {
        "proxy": "command",
        "run err test summary": "line -c=shell",
        "read smart json log": "read... -l,--level,-m,--max-lines,-d,--depth=",
        "lint": "peek... --fix:>here +lint",
        " gain discover deps env config session cc-economics": "",
        "init": "+state --show:state>skip",
        "*": "command",
    },
    "exec": "command -a= -c:>clears",
    "time": "command -f,--format= -o,--output=write",
    "nice ionice": "command -n,-c,--adjustment=",
    "stdbuf": "command -i,-o,-e=",
    "timeout": "text command -s,-k,--signal,--kill-after=",
    "taskset chrt": "text command",
    "flock": "text command -w,-E,--timeout= -c,--command=shell",
    "strace ltrace": "command -e,-p,-s= -o=write",
    "ssh-agent dbus-run-session proxychains proxychains4 torsocks fakeroot firejail valgrind"
    " unshare systemd-run prlimit setpriv catchsegv rlwrap pkexec": "command",
    "entr": "command -s:command>line",
    "nix-shell": "--run,--command=shell +unknown",
    "at batch": "+unknown +runs-input +detaches",
    "xvfb-run": "command -s,-n=",
    "script": "write command -c,--command=shell -t,-T=",
    "sg": "text line -c=shell",
    "screen": "command -S= +detaches",
    "tmux": {
        "new new-session new-window neww split-window send-keys send": "line -s,-n,-t= -c=cd"
        " +detaches"
    },
    # The machine
    "mkfs mke2fs": "write... -t,-L,-b= -n:write>list",
    "mkswap blkdiscard": "write... -L=",
    "wipefs": "list... -t,-O= -o,--offset= -a,--all,-o,--offset:list>write -n,--no-act:write>list",
    "cryptsetup": {"luksFormat erase luksErase reencrypt": "write"},
    "pvcreate lvremove vgremove": "+!write-device -t,--test:!write-device>skip",
    "parted": "write -l,--list:write>list print:write>list",
    "fdisk sfdisk gdisk cfdisk": "write -l,--list,-p,--print,-x,--list-details,-J,--json,-F,"
    "--list-free,-V,--verify,-s,--show-size,--getsz,--no-act,-d,--dump:write>list",
    "sgdisk": "list -n,-d,-t,-c,-i,-b,-l,-R="
    " -Z,-z,-o,-n,-d,-t,-c,-g,-G,-l,-R,-e,-N,--zap,--zap-all,--clear,--new,--delete,--typecode,"
    "--mbrtogpt,--load-backup,--replicate,--largest-new:list>write -P,--pretend:write>list",
    "diskutil": {
        "eraseDisk eraseVolume zeroDisk randomDisk secureErase partitionDisk reformat erasedisk"
        " erasevolume": "+!write-device",
        "apfs ap": {"deleteContainer deleteVolume eraseVolume": "+!write-device", "list": ""},
        "list info": "",
    },
    "launchctl": {"reboot": "+!stop-machine", "list print": ""},
    "shutdown reboot halt poweroff killall5": "+!stop-machine"
    " -c,-k,--show,-w,--wtmp-only:!stop-machine>skip",
    "systemctl": {
        "poweroff reboot halt": "+!stop-machine",
        "status show cat is-active is-enabled list-units list-timers": "",
        "*": "+state",
    },
    "crontab": "+state -u= -l:state>skip -r:>!destroy-data",
    "pkill killall": "+build",
    "nc ncat netcat telnet": "fetch -w,-p,-s,-i,-q= -l:fetch>text +download",
    "lynx w3m links aria2c websocat grpcurl": "url... +download",
    "ssh mosh": "text remote-line -B,-b,-c,-D,-E,-e,-F,-I,-i,-J,-L,-l,-m,-O,-o,-p,-Q,-R,-S,-W,-w=",
    "tailscale tsh": {"ssh": "text remote-line"},
    "sshpass": "command -p,-f,-d,-P=",
    "pssh parallel-ssh pdsh clush": "remote-line -h,-H,-w,-l,-t,-p,-g=",
    "ssh-add ssh-keygen ssh-copy-id": "+unknown",
    "age-keygen": "-o,--output=key",
    "mkcert": "- -key-file,-cert-file,-p12-file=key +unknown",
    "openssl": {
        "x509 req crl verify": "- -out,-keyout=key",  # these print nothing of a key
        "genrsa genpkey gendsa ecparam rand": "- -out=key",
        "*": "- -in=use-key -out=write -connect=fetch",
    },
}
