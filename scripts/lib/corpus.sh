# shellcheck shell=bash
# Made-up text to train on. Stored checksums depend on it. Source this file.

# write_corpus FILE LINES: each line has words of one topic.
write_corpus() {
  awk -v lines="$2" 'BEGIN {
    for (line = 0; line < lines; ++line) for (word = 0; word < 12; ++word) {
      state = (state * 75 + 74) % 65537
      printf "%c%c%s", 97 + line % 8, 97 + state % 20, word < 11 ? " " : "\n"
    } }' >"$1"
}
