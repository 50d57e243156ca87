/* SPDX-License-Identifier: MIT */

/* A service whose event loop is a plain poll(). It prints what is written to its standard input,
 * and says how much that was however it is stopped. */

#include <gracewell.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static gboolean
report_total (GracewellWork *work, gpointer user_data, GError **error)
{
  const size_t *n_bytes = user_data;

  printf ("Copied %zu bytes\n", *n_bytes);
  return TRUE;
}

static void
copy_input (struct pollfd *input, size_t *n_bytes)
{
  char buffer[4096];
  ssize_t length = read (input->fd, buffer, sizeof buffer);

  if (length <= 0)
    {
      input->fd = -1; /* poll() skips it from now on */
      return;
    }

  *n_bytes += fwrite (buffer, 1, length, stdout);
  fflush (stdout);
}

int
main (void)
{
  g_autoptr (GracewellLifecycle) lifecycle = gracewell_lifecycle_new ();
  size_t n_bytes = 0;
  struct pollfd fds[] = {
    { .fd = gracewell_lifecycle_get_fd (lifecycle), .events = POLLIN },
    { .fd = STDIN_FILENO, .events = POLLIN },
  };

  gracewell_lifecycle_on_stop (lifecycle, "report the total", report_total, &n_bytes, NULL);

  while (gracewell_lifecycle_dispatch (lifecycle))
    if (poll (fds, G_N_ELEMENTS (fds), -1) > 0 && fds[1].revents != 0)
      copy_input (&fds[1], &n_bytes);

  return gracewell_lifecycle_get_exit_status (lifecycle);
}
