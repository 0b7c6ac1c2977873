#!/bin/sh
# A scripted agent. It makes the change that is laid out in the folder $1, passes every review and mends nothing.
cat >"$1/prompt-$CALLBOARD_STEP.txt"
echo "$CALLBOARD_STEP" >>"$1/steps"
case "$CALLBOARD_STEP" in
work)
    xargs -0 rm -f -- <"$1/paths" && cp -R "$1/files/." . && echo "SUMMARY: Made the change." ;;
review)
    echo "VERDICT: PASS" ;;
*)
    echo "BLOCKED: This scripted agent mends nothing." ;;
esac
