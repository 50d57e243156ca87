/* SPDX-License-Identifier: MIT */

/* Everything here concerns the calling thread alone. */

#include "base/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr int N_CAPABILITIES = 64;

typedef struct
{
  struct __user_cap_header_struct header;
  struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3];
} Capabilities;

static Capabilities
capabilities_read (void)
{
  Capabilities self = { { _LINUX_CAPABILITY_VERSION_3 } };

  syscall (SYS_capget, &self.header, self.halves);
  return self;
}

/* One system call, for a check that is made often. */
guint64
gw_privileges_read_permitted (void)
{
  Capabilities own = capabilities_read ();

  return (guint64) own.halves[1].permitted << 32 | own.halves[0].permitted;
}

GwPrivileges
gw_privileges_read (void)
{
  Capabilities own = capabilities_read ();
  GwPrivileges privileges = {
    .permitted = gw_privileges_read_permitted (),
    .inheritable = (guint64) own.halves[1].inheritable << 32 | own.halves[0].inheritable,
    .no_new_privileges = prctl (PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0,
  };

  for (int number = 0; number < N_CAPABILITIES; number++)
    if (prctl (PR_CAPBSET_READ, number, 0, 0, 0) > 0)
      privileges.bounding |= G_GUINT64_CONSTANT (1) << number;
  return privileges;
}

/* What stays permitted also stays effective. The C library repeats setuid() in every thread, and
 * aborts if it succeeds in one and fails in another. */
void
gw_privileges_reduce_to (const GwPrivileges *limit)
{
  Capabilities own = capabilities_read ();

  for (int number = 0; number < N_CAPABILITIES; number++)
    if (!(limit->bounding >> number & 1))
      prctl (PR_CAPBSET_DROP, number, 0, 0, 0);
  if (limit->no_new_privileges)
    prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);

  for (guint half = 0; half < G_N_ELEMENTS (own.halves); half++)
    {
      own.halves[half].permitted &= limit->permitted >> 32 * half;
      own.halves[half].effective &= own.halves[half].permitted;
      own.halves[half].inheritable &= limit->inheritable >> 32 * half;
    }
  syscall (SYS_capset, &own.header, own.halves);
}
