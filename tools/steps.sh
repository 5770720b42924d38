# Runs named steps two at a time, each with its own log, and reports how long each took.
# The script that sources this sets $logs, and defines `perform NAME`.

rm -rf "$logs"
mkdir -p "$logs"
: >"$logs/summary"

minutes() { printf '%d:%02d' $(($1 / 60)) $(($1 % 60)); }

run_step() {
  local name=$1 began=$SECONDS status verdict=passed
  echo "==> $name: started (log: $logs/$name.log)"
  # Inside `if` or before `||`, bash would ignore the step's own `set -e`.
  set +e
  (set -e; perform "$name") >"$logs/$name.log" 2>&1 </dev/null
  status=$?
  set -e
  [ $status = 0 ] || verdict=FAILED
  local line
  line=$(printf '%-22s %s in %s' "$name" $verdict "$(minutes $((SECONDS - began)))")
  echo "$line" >>"$logs/summary"
  # One write, so that the two lanes do not mix their lines.
  printf '%s\n' "$(tail -n $((status ? 200 : 12)) "$logs/$name.log" | sed "s/^/[$name] /")
==> $line"
}

# Each lane takes the next step that is free. mkdir succeeds for only one of them.
run_steps() {
  local name lanes=()
  for _ in 1 2; do
    for name in "$@"; do
      if mkdir "$logs/.$name" 2>/dev/null; then run_step "$name"; fi
    done &
    lanes+=($!)
  done
  wait "${lanes[@]}" || true
  for name in "$@"; do
    grep -q "^$name " "$logs/summary" || echo "$name FAILED to finish" >>"$logs/summary"
  done
}

# Waits for steps that come earlier in the queue, and fails unless they passed.
after() {
  local name
  for name in "$@"; do
    until grep -q "^$name " "$logs/summary"; do sleep 1; done
    grep -q "^$name  *passed" "$logs/summary" || { echo "Not run, as $name failed."; return 1; }
  done
}

has_failed() { grep -q FAILED "$logs/summary"; }

finish() {
  printf '\n%s\n' "$(cat "$logs/summary")"
  if has_failed; then
    echo "FAILED after $(minutes $SECONDS). The whole logs are in $logs."
    exit 1
  fi
  echo "All passed in $(minutes $SECONDS)."
  exit 0
}

# Background jobs ignore Ctrl-C, so it is passed on to them and their children.
stop_tree() {
  local child children
  children=$(pgrep -P "$1") || true
  kill "$1" 2>/dev/null || true
  for child in $children; do stop_tree "$child"; done
}
trap 'for lane in $(jobs -p); do stop_tree "$lane"; done; exit 130' INT TERM
