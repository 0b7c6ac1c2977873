#!/bin/sh
# A scripted agent that calls no model and is nearly free to start. The times of the files that it leaves in
# $STAGE/turns say when each turn began and ended, and the first of them is its prompt.
turn="$STAGE/turns/$CALLBOARD_STEP.$CALLBOARD_TASK.$$"
: >"$turn.began"
case $CALLBOARD_STEP in
work | fix) seconds=$WORK_SECONDS ;;
review) seconds=$REVIEW_SECONDS ;;
*) seconds=$LEAD_SECONDS ;;
esac
sleep "$seconds" &
cat >"$turn.prompt"
case $CALLBOARD_STEP in
plan) printf '[PLAN]\nWrite the files.\n[/PLAN]\n' && cat "$STAGE/plan.json" ;;
work | fix)
    echo "$CALLBOARD_TASK $$" >"$CALLBOARD_TASK.txt"
    [ -z "$TEST_FILE" ] || printf %s "$TEST_TEXT" >"$(printf "$TEST_FILE" "$CALLBOARD_TASK")"
    [ -z "$OUTPUT_BYTES" ] || yes 'a line of output, of the kind that a verbose build prints by the thousand' | head -c "$OUTPUT_BYTES" >&2
    echo "SUMMARY: wrote $CALLBOARD_TASK.txt"
    ;;
review)
    case " $FAILING " in
    *" $CALLBOARD_TASK "*) mkdir "$STAGE/turns/failed-$CALLBOARD_TASK" 2>/dev/null && fails=1 ;;
    esac
    if [ -n "$fails" ]; then printf 'VERDICT: FAIL\n1. A case is missing.\n'; else echo 'VERDICT: PASS'; fi
    ;;
*) echo 'Everything is there.' ;;
esac
wait
: >"$turn.ended"
