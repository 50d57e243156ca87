/* SPDX-License-Identifier: MIT */

/* Descriptors that the program keeps under a name, through restarts and upgrades alike. */

#include "gracewell-server.h"

#include "base/text.h"
#include "lifecycle/lifecycle-internal.h"
#include "manager/descriptors.h"
#include "manager/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The manager takes names of up to 255 bytes. */
#define LONGEST_NAME (255 - strlen (GW_KEPT_PREFIX))

/* Returns the name in the store, or NULL if the manager would not take it as it is. */
static char *
make_store_name (const char *name)
{
  if (*name == '\0' || strlen (name) > LONGEST_NAME)
    return NULL;

  for (const char *c = name; *c != '\0'; c++)
    if (!g_ascii_isgraph (*c) || *c == ':')
      return NULL;

  return g_strconcat (GW_KEPT_PREFIX, name, NULL);
}

static void
forget_if_kept (const char *store_name)
{
  if (!gw_descriptors_contain (store_name))
    return;

  gw_store_remove (store_name);
  gw_descriptors_close (store_name);
}

static gboolean
fail_to_keep (const char *name, GQuark domain, int code, const char *why, GError **error)
{
  g_autofree char *clean = gw_text_clean (name, GW_NAME_MAX);

  g_set_error (error, domain, code, "Cannot keep the descriptor \"%s\": %s", clean, why);
  return FALSE;
}

/**
 * gracewell_lifecycle_keep_fd:
 * @self: a lifecycle
 * @name: up to 240 ASCII letters, digits and punctuation marks, but no colon
 * @fd: any descriptor, such as a memfd, a device or a locked file; it stays the caller's
 * @error: return location for the cause of a failure
 *
 * Keeps a copy of @fd open for later instances, in the place of any other with that name. They get
 * it from [method@Gracewell.Lifecycle.dup_kept_fd], after an upgrade, a restart or a crash. For the
 * last two the unit needs a place in `FileDescriptorStoreMax=`, and a warning says if it has none.
 *
 * Keep a descriptor as soon as it is open. A successor gets those that were kept when the upgrade
 * began. Any thread may call this. An embedded lifecycle keeps nothing.
 *
 * Returns: `TRUE` on success
 *
 * Since: 1.1
 */
gboolean
gracewell_lifecycle_keep_fd (GracewellLifecycle *self, const char *name, int fd, GError **error)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), FALSE);
  g_return_val_if_fail (name != NULL, FALSE);

  g_autofree char *store_name = make_store_name (name);

  if (store_name == NULL)
    return fail_to_keep (
        name, GRACEWELL_ERROR, GRACEWELL_ERROR_INVALID,
        "a name has 1 to 240 ASCII letters, digits and punctuation marks, but no colon", error);
  if (gracewell_lifecycle_has_successor (self))
    return fail_to_keep (name, GRACEWELL_ERROR, GRACEWELL_ERROR_TOO_LATE,
                         "this instance has been replaced", error);
  if (gracewell_lifecycle_get_embedded (self))
    return TRUE;

  int copy = fcntl (fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

  if (copy < 0)
    return fail_to_keep (name, G_IO_ERROR, g_io_error_from_errno (errno), g_strerror (errno),
                         error);

  forget_if_kept (store_name);
  gw_descriptors_add (store_name, copy);
  gw_store_put (store_name, copy);
  gw_lifecycle_declare (self, GW_TRAIT_KEEPS_DESCRIPTORS);
  gw_lifecycle_check_store_size (self);
  return TRUE;
}

/**
 * gracewell_lifecycle_dup_kept_fd:
 * @self: a lifecycle
 * @name: a name that was given to [method@Gracewell.Lifecycle.keep_fd]
 *
 * Gets the descriptor that this instance or an earlier one has kept as @name. It stays kept. During
 * an upgrade the predecessor is still using the same open file. Any thread may call this.
 *
 * Returns: a copy, which the caller closes, or -1 if nothing is kept as @name
 *
 * Since: 1.1
 */
int
gracewell_lifecycle_dup_kept_fd (GracewellLifecycle *self, const char *name)
{
  g_return_val_if_fail (GRACEWELL_IS_LIFECYCLE (self), -1);
  g_return_val_if_fail (name != NULL, -1);

  g_autofree char *store_name = make_store_name (name);

  if (store_name == NULL || gracewell_lifecycle_get_embedded (self))
    return -1;

  gw_descriptors_set_close_on_exec ();
  return gw_descriptors_dup (store_name);
}

/**
 * gracewell_lifecycle_forget_fd:
 * @self: a lifecycle
 * @name: a name that was given to [method@Gracewell.Lifecycle.keep_fd]
 *
 * Closes the copies that are kept as @name, if there are any. Until then a descriptor passes from
 * instance to instance, whether or not they ask for it. Any thread may call this.
 *
 * Since: 1.1
 */
void
gracewell_lifecycle_forget_fd (GracewellLifecycle *self, const char *name)
{
  g_return_if_fail (GRACEWELL_IS_LIFECYCLE (self));
  g_return_if_fail (name != NULL);

  g_autofree char *store_name = make_store_name (name);

  if (store_name != NULL && !gracewell_lifecycle_get_embedded (self))
    forget_if_kept (store_name);
}
