"""Run the command of a check, a hook or `setup` so that a failure anywhere in it fails the whole, as in CI.

`bash -e -o pipefail` comes close, but it breaks three things that people write:

    pytest                          The report would not be copied after a red run.
    cp out.xml $SOWLOOP_REPORT      So a failure is remembered, and the script goes on.

    make test; status=$?            A script that reads a status, or says `set +e`, has taken care of it.

    ./server --help | grep -q port  grep stops reading, which kills the writer. So `grep` and `head` read on.

bash's ERR trap fires wherever `-e` would exit, and its DEBUG trap before each command. A failure is "pending" between
the two, and then becomes the "first" unless that next command reads it. 141 is the status of a broken pipe.
If $SOWLOOP_FAILED names a file, each command that failed is added to it, with a NUL after it.
"""

import shlex
from collections.abc import Sequence

_FAILURES = r"""
_sowloop_failed() {
    local status=$1; shift; _sowloop_pending=$status _sowloop_command=$BASH_COMMAND;
    if [[ $status = 141 && $# -gt 1 ]]; then
        _sowloop_pending=0; for status; do [[ $status = 0 || $status = 141 ]] || _sowloop_pending=$status; done;
        _sowloop_forgiven=$((_sowloop_pending == 0));
    fi;
    [[ $BASH_SUBSHELL = 0 ]] || trap '_sowloop_end $?' EXIT;
};
_sowloop_before() {
    [[ ${FUNCNAME[1]-} = @(_sowloop_*|grep|head|yes) || $2 = _sowloop_* ]] && return;
    _sowloop_forgiven=0;
    [[ $1 != 0 && $2 = *@('$?'|PIPESTATUS)* && $2 != @(echo*|printf*|*\'*) ]] && _sowloop_pending=0;
    _sowloop_keep;
    [[ $2 = 'set +e'* ]] && _sowloop_lenient=1;
    [[ $2 = trap\ *\ ERR* ]] && set -e;
    if [[ $_sowloop_first != 0 && $2 = @(exit|exit\ *|exec\ [!0-9\<\>\&\{]*) ]]; then exit "$_sowloop_first"; fi;
};
_sowloop_keep() {
    [[ $_sowloop_pending = 0 || $_sowloop_lenient = 1 ]] && return;
    [[ $_sowloop_first = 0 ]] && _sowloop_first=$_sowloop_pending;
    [[ $_sowloop_list && $_sowloop_command ]] && printf '%s\0' "$_sowloop_command" >> "$_sowloop_list";
    _sowloop_command=;
};
_sowloop_end() {
    [[ $1 = 0 ]] || _sowloop_keep;
    [[ $1 = 0 || $1 = 141 && $_sowloop_forgiven = 1 ]] && exit "$_sowloop_first"; exit "$1";
};
_sowloop_first=0 _sowloop_pending=0 _sowloop_lenient=0 _sowloop_forgiven=0;
_sowloop_list=${SOWLOOP_FAILED-}; unset SOWLOOP_FAILED;
"""

# A reader that was given a file must leave the pipe alone: it may be feeding a `while read` loop around it.
_PIPES = r"""
_sowloop_read_on() {
    local patterns=$1 word; shift;
    for word; do
        [[ $word = @(-*|+([0-9])) ]] || ((patterns-- > 0)) || [[ ! -e $word ]] || return 0;
    done;
    [[ $BASH_SUBSHELL = 0 || ! -p /dev/stdin ]] || command head -c 16777216 > /dev/null;
};
grep() { command grep "$@" && _sowloop_read_on 1 "$@"; };
head() { command head "$@" && { [[ ${1-} = -c* ]] || _sowloop_read_on 0 "$@"; }; };
yes() { command yes "$@" || true; };
"""

_TRAPS = r"""
set -o errtrace -o functrace -o pipefail;
trap '_sowloop_failed $? "${PIPESTATUS[@]}"' ERR;
trap '_sowloop_before $? "$BASH_COMMAND" "$_"' DEBUG;
"""

# On one line, so that bash's messages give the line numbers of the command that follows it.
_PRELUDE = " ".join((_FAILURES + _PIPES + _TRAPS).split())


def script_for(command: str, rules: int, arguments: Sequence[str] = ()) -> str:
    """Return the command as a version of the verdict rules runs it. Version 1 heeds only the last exit code."""
    return command if rules == 1 else " ".join((strict(command), *map(shlex.quote, arguments)))


def strict(command: str) -> str:
    """Return a command for `sh -c` that runs `command` in bash, and exits with the status of any failure in it."""
    script = f"{_PRELUDE} {command}\n\n_sowloop_end $?"
    return f"exec bash -O extglob -c {shlex.quote(script)} bash"
