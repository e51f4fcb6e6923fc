# shellcheck shell=bash
# Runs checks within time limits, and keeps a JSON record of them that is whole after each one.
# Source this file, and set `out`, `part`, `check_limit` and `deadline`.
# shellcheck disable=SC2154

record_head=''
entries=()
timings=()
failed=()
not_run=0

# json_text TEXT: quoted. Bytes outside printable ASCII become question marks.
json_text() {
  local text
  text=$(printf %s "$1" | LC_ALL=C tr '\t' ' ' | LC_ALL=C tr -c '\n -~' '?')
  text=${text//\\/\\\\}
  text=${text//\"/\\\"}
  printf '"%s"' "${text//$'\n'/\\n}"
}

# write_record VERDICT
write_record() {
  local IFS=,
  printf '{"verdict":"%s","seconds":%d,%s"checks":[%s\n],"timings":[%s\n]}\n' \
    "$1" "$SECONDS" "$record_head" "${entries[*]}" "${timings[*]}" >"$out/record.new"
  mv "$out/record.new" "$out/record.json"
}

# note TITLE RESULT DETAIL [SECONDS] [LOG]
note() {
  printf '%-8s %4d s  %s\n' "$2" "${4:-0}" "$1"
  [[ -z $3 ]] || printf '                 %s\n' "${3//$'\n'/$'\n                 '}"
  entries+=("$(printf '\n{"part":"%s","title":%s,"result":"%s","seconds":%d,"detail":%s,"log":"%s"}' \
    "$part" "$(json_text "$1")" "$2" "${4:-0}" "$(json_text "$3")" "${5:-}")")
  [[ $2 != failed ]] || failed+=("$1")
  write_record running
}

# limited COMMAND...: it is ended when the time of the current check is up.
limited() {
  local left=$((check_end - SECONDS))
  timeout --kill-after=5 $((left > 0 ? left : 1)) "$@"
}

# check TITLE COMMAND...: sets `log`, and `result` to passed, failed, skipped (for status 77) or late.
check() {
  local began=$SECONDS status detail='' name
  result=late
  if ((began + 10 > deadline)); then
    ((++not_run))
    note "$1" late ''
    return
  fi
  check_end=$((began + check_limit < deadline ? began + check_limit : deadline))
  printf -v name '%02d-%s.log' "${#entries[@]}" "${1//[^a-zA-Z0-9]/-}"
  log=$out/$name
  # Not in a condition, where the first failure within a function would not end it.
  set +e
  (set -e && "${@:2}") </dev/null >"$log" 2>&1
  status=$?
  set -e
  if ((status == 0)); then
    result=passed
  elif ((status == 77)); then
    result=skipped detail=$(tail -n 1 "$log")
  elif ((SECONDS >= deadline)); then
    ((++not_run))
  else
    result=failed detail=$(tail -n 12 "$log" | cut -c 1-300)
    ((SECONDS < check_end)) || detail+=$'\n'"It was ended after $check_limit s."
  fi
  note "$1" "$result" "$detail" $((SECONDS - began)) "$name"
}
