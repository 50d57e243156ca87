/* SPDX-License-Identifier: MIT */

/* A service whose event loop is sd-event. Its cleanup takes a tenth of a second, which it spends
 * on a timer of that loop. */

#include <gracewell.h>
#include <stdlib.h>
#include <systemd/sd-event.h>

static int
on_saved (sd_event_source *source, uint64_t now, void *user_data)
{
  g_autoptr (GracewellWork) work = user_data;

  g_print ("Saved\n");
  gracewell_work_finish (work, NULL);
  return 0;
}

static gboolean
save (GracewellWork *work, gpointer event, GError **error)
{
  return sd_event_add_time_relative (event, NULL, CLOCK_MONOTONIC, 100 * G_TIME_SPAN_MILLISECOND, 1,
                                     on_saved, gracewell_work_defer (work)) >= 0;
}

static int
on_lifecycle (sd_event_source *source, int fd, uint32_t revents, void *lifecycle)
{
  if (gracewell_lifecycle_dispatch (lifecycle))
    return 0;

  return sd_event_exit (sd_event_source_get_event (source),
                        gracewell_lifecycle_get_exit_status (lifecycle));
}

int
main (void)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  __attribute__ ((cleanup (sd_event_unrefp))) sd_event *event = NULL;

  if (sd_event_default (&event) < 0 ||
      sd_event_add_io (event, NULL, gracewell_lifecycle_get_fd (lifecycle), EPOLLIN, on_lifecycle,
                       lifecycle) < 0)
    return EXIT_FAILURE;

  gracewell_lifecycle_on_stop (lifecycle, "save", save, event, NULL);
  return sd_event_loop (event);
}
