/* C++ names. Callers free the results. */
#pragma once

/* A name that is not mangled, or cannot be demangled, comes back as it is. */
char *demangle(const char *name);

/* The function's own name: no return type, namespaces, template arguments or parameters. */
char *demangle__short(const char *name);
