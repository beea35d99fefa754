/* Loaded through LD_AUDIT where mount namespaces are forbidden: makes glibc's loader take the mirror's copies. */
#define _GNU_SOURCE
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *mirror;

/* The twin of a file that has no copy is a link to that same file. */
static char *copy_of(const char *path) {
  static char twin[2 * PATH_MAX];
  char real[PATH_MAX];
  struct stat original, copy;
  if (!mirror || !realpath(path, real)) return NULL;
  snprintf(twin, sizeof twin, "%s%s", mirror, real);
  if (stat(real, &original) || stat(twin, &copy) || !S_ISREG(copy.st_mode)) return NULL;
  return original.st_ino != copy.st_ino || original.st_dev != copy.st_dev ? twin : NULL;
}

__attribute__((constructor)) static void start_copy(int count, char **arguments, char **environment) {
  mirror = getenv("FMACONTRACT_MIRROR");
  char *copy = copy_of("/proc/self/exe");
  if (copy) execve(copy, arguments, environment);
}

unsigned la_version(unsigned version) { return version; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
  char *copy = strchr(name, '/') ? copy_of(name) : NULL;
  return copy ? copy : (char *)name;
}
