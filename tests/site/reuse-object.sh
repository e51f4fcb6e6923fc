#!/usr/bin/env bash
# A compiler launcher for Weft as a part of another project:
#
#   reuse-object.sh BUILD COMPILER ARGUMENT... -o OBJECT -c SOURCE
#
# To compile the library again would take minutes. So where BUILD has an object of the same sources,
# they are only preprocessed, and that object is taken. The other project is compiled, and so are
# the sources that call MPI, as a sample of the library's.
set -euo pipefail
build=$1
shift
source=${*: -1}
object=${*: -3:1}
built=$build/src/CMakeFiles/${object#*CMakeFiles/}

sources_in() {
  sed -n 's|^#include ".*/src/weft/||p' "$1"
}

[[ -f $built && $source != *unity_mpi* ]] || exec "$@"
[[ $source != */Unity/* || $(sources_in "$source") == "$(sources_in "${built%.o}")" ]] || exec "$@"
"$@" -E
cp "$built" "$object"
