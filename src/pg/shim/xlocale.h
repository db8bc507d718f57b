/* For servers that were configured on a glibc that still had this header. Searched only after the system's. */
#include <locale.h>
