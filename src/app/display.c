/* SPDX-License-Identifier: MIT */

/* When its display goes away, GTK calls _exit(), and no hook would run. This file notices the loss
 * first, asks for the stop, and takes GTK's sources off the main context so that the hooks can run.
 *
 * - A source that comes before all others looks for a hang-up on the display's descriptor.
 * - Xlib may meet the loss in the middle of any call, and then calls our error handler.
 *
 * The library does not link GTK. It looks up public functions of GDK, Xlib and libwayland-client in
 * the running program, and does nothing if they are not there. GTK has no call that stops its
 * sources without using the display, so they are found by their names. That is the one reliance on
 * its insides, and tests/process/test_gtk.py fails if the names change. */

#include "app/display.h"

#include <dlfcn.h>
#include <poll.h>

typedef gpointer (*GetDefaultFunc) (void);
typedef gpointer (*GetNativeFunc) (gpointer gdk_display);
typedef int (*GetFdFunc) (gpointer native_display);
typedef int (*XErrorFunc) (gpointer x_display);
typedef void (*XExitFunc) (gpointer x_display, gpointer data);
typedef XErrorFunc (*SetXErrorFunc) (XErrorFunc func);
typedef void (*SetXExitFunc) (gpointer x_display, XExitFunc func, gpointer data);

/* Xlib's error handler takes no data. */
static struct
{
  GracewellLifecycle *lifecycle; /* (nullable), while it is watching */
  GSource *source;               /* (owned) (nullable), the same */
  int fd;
  int polling_depth; /* g_main_depth() when the context last prepared or checked its sources */
  gboolean is_lost;
  gpointer x_display;          /* (nullable) */
  XErrorFunc gdk_x_error_func; /* the handler that ours replaced */
} watch;

static gboolean
is_gtk_source (GSource *source)
{
  const char *name = g_source_get_name (source);

  return name != NULL && (g_str_has_prefix (name, "GDK ") || g_str_has_prefix (name, "[gtk"));
}

/* A context cannot list its sources, but it numbers them in order. */
static void
for_each_gtk_source (void (*func) (GSource *source))
{
  g_autoptr (GSource) newest = g_idle_source_new ();
  guint newest_id = g_source_attach (newest, NULL);

  g_source_destroy (newest);
  for (guint id = 1; id < newest_id; id++)
    {
      GSource *source = g_main_context_find_source_by_id (NULL, id);

      if (source != NULL && is_gtk_source (source))
        func (source);
    }
}

/* At a logout the display goes down beside its clients, which is no failure of a stop under way. */
static void
lose_display (void)
{
  g_autoptr (GError) error =
      g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CLOSED, "The connection to the display was lost");

  watch.is_lost = TRUE;
  g_source_destroy (watch.source);
  for_each_gtk_source (g_source_destroy);
  if (gracewell_lifecycle_get_phase (watch.lifecycle) < GRACEWELL_PHASE_STOPPING)
    gracewell_lifecycle_fail (watch.lifecycle, error);
}

/* Hooks cannot be run from inside a hook, or while the context prepares or checks its sources. */
static gboolean
can_run_hooks_here (void)
{
  if (!g_main_context_is_owner (NULL) || g_main_depth () <= watch.polling_depth)
    return FALSE;

  const char *name = g_source_get_name (g_main_current_source ());

  return name == NULL || !g_str_has_prefix (name, "[gracewell]");
}

/* GTK may abort if its call returns with an error. So the stop is carried out from here if that can
 * be done, and its last hook ends the process. */
static int
on_x_error (gpointer x_display)
{
  if (x_display != watch.x_display || watch.lifecycle == NULL)
    return watch.gdk_x_error_func (x_display);

  gboolean can_iterate = can_run_hooks_here ();

  if (!watch.is_lost)
    lose_display ();
  while (can_iterate && gracewell_lifecycle_get_phase (watch.lifecycle) != GRACEWELL_PHASE_STOPPED)
    g_main_context_iteration (NULL, TRUE);
  return 0;
}

/* Xlib calls this after on_x_error(), and its default exits. */
static void
on_x_exit (gpointer x_display, gpointer data)
{
}

static void
catch_x_errors (gpointer x_display)
{
  SetXErrorFunc set_error_func = dlsym (RTLD_DEFAULT, "XSetIOErrorHandler");
  SetXExitFunc set_exit_func = dlsym (RTLD_DEFAULT, "XSetIOErrorExitHandler");

  if (set_error_func == NULL || set_exit_func == NULL || watch.x_display != NULL)
    return;

  watch.x_display = x_display;
  watch.gdk_x_error_func = set_error_func (on_x_error);
  set_exit_func (x_display, on_x_exit, NULL);
}

/* GDK's sources use the display as they are prepared and checked, so a dispatch is too late. */
static gboolean
check_display (GSource *source)
{
  struct pollfd watched = { .fd = watch.fd, .events = POLLRDHUP };

  watch.polling_depth = g_main_depth ();
  if (poll (&watched, 1, 0) > 0)
    lose_display ();
  return FALSE;
}

static gboolean
prepare_display (GSource *source, int *timeout)
{
  return check_display (source);
}

/* Setting a source's priority puts it last among those that have the same. */
static void
move_behind_ours (GSource *source)
{
  if (g_source_get_priority (source) == G_MININT)
    g_source_set_priority (source, G_MININT);
}

static void
watch_descriptor (GracewellLifecycle *lifecycle, int fd)
{
  static GSourceFuncs funcs = { .prepare = prepare_display, .check = check_display };

  watch.lifecycle = lifecycle;
  watch.fd = fd;
  watch.source = g_source_new (&funcs, sizeof (GSource));
  g_source_set_static_name (watch.source, "[gracewell] display");
  g_source_set_priority (watch.source, G_MININT);
  g_source_attach (watch.source, NULL);
  for_each_gtk_source (move_behind_ours);
}

/* Returns the Xlib or Wayland display behind @display, if that is of the type @type_name. */
static gpointer
get_native_display (gpointer display, const char *type_name, const char *getter_name)
{
  GetNativeFunc get_native = dlsym (RTLD_DEFAULT, getter_name);

  if (get_native == NULL || !g_type_is_a (G_OBJECT_TYPE (display), g_type_from_name (type_name)))
    return NULL;
  return get_native (display);
}

/* Watches GDK's default display, if the program has one open. */
void
gw_display_watch (GracewellLifecycle *lifecycle)
{
  GetDefaultFunc get_default = dlsym (RTLD_DEFAULT, "gdk_display_get_default");
  GetFdFunc get_x_fd = dlsym (RTLD_DEFAULT, "XConnectionNumber");
  GetFdFunc get_wayland_fd = dlsym (RTLD_DEFAULT, "wl_display_get_fd");

  if (get_default == NULL || get_default () == NULL)
    return;

  gpointer x_display =
      get_native_display (get_default (), "GdkX11Display", "gdk_x11_display_get_xdisplay");
  gpointer wayland_display = get_native_display (get_default (), "GdkWaylandDisplay",
                                                 "gdk_wayland_display_get_wl_display");

  if (x_display != NULL && get_x_fd != NULL)
    {
      watch_descriptor (lifecycle, get_x_fd (x_display));
      catch_x_errors (x_display);
    }
  else if (wayland_display != NULL && get_wayland_fd != NULL)
    watch_descriptor (lifecycle, get_wayland_fd (wayland_display));
}

void
gw_display_unwatch (void)
{
  watch.lifecycle = NULL;
  if (watch.source != NULL)
    g_source_destroy (watch.source);
  g_clear_pointer (&watch.source, g_source_unref);
}

gboolean
gw_display_is_lost (void)
{
  return watch.is_lost;
}
