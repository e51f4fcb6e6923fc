# In a header, a plain comment is about the whole file if it stands before the namespace, and else
# about the declarations that follow. Doxygen would drop both kinds.
/^namespace / { is_inside = 1 }
/^ *\/\/( |$)/ && !/NOLINT/ {
  sub("//", !is_inside && !has_overview++ ? "/// @file\n///" : "///")
}
{ print }
