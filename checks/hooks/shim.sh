#!/bin/sh
# Stands first on PATH under the name of each program that a variable alone cannot hook.
name=${0##*/}
shims=${0%/*}
hooks=${shims%/*}

# A version manager's own shim searches PATH too, and must not find this one again.
rest=$PATH:
PATH=
while [ -n "$rest" ]; do
    [ "${rest%%:*}" = "$shims" ] || PATH=$PATH:${rest%%:*}
    rest=${rest#*:}
done
PATH=${PATH#:}
[ -n "$CALLBOARD_REPORTS" ] || exec "$name" "$@"

case $name in
go | cargo)
    case $1 in +*) verb=$2 ;; *) verb=$1 ;; esac
    [ "$verb" != test ] || exec "$hooks/python" -E -S -B "$hooks/callboard_compiled.py" "$name" "$@"
    ;;
node)
    # A script may have set NODE_OPTIONS or PYTHONPATH for itself, and so dropped the hook.
    case $NODE_OPTIONS in
    *"$hooks"*) ;;
    *) export NODE_OPTIONS="--require \"$hooks/preload.cjs\" $NODE_OPTIONS" ;;
    esac
    for word; do
        [ "$word" != --test ] || exec node "$hooks/node-test.cjs" "$@"
    done
    ;;
*)
    case $PYTHONPATH in "$hooks"*) ;; *) export PYTHONPATH="$hooks${PYTHONPATH:+:$PYTHONPATH}" ;; esac
    ;;
esac
exec "$name" "$@"
