#!/bin/sh
# A scripted check that always passes: `check.sh FOLDER sleeps|computes SECONDS`. It counts its runs in FOLDER.
echo ran >>"$1/checks"
case $2 in
sleeps) sleep "$3" ;;
computes) sh -c "ulimit -t $3; while :; do :; done" 2>/dev/null ;; # so many seconds of CPU, however long they take
esac
exit 0
