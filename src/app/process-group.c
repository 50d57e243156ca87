/* SPDX-License-Identifier: MIT */

/* A child gets a session of its own, so that Ctrl-C at the terminal does not reach it. Something
 * else must then end it if this process dies, even of SIGKILL. PR_SET_PDEATHSIG would miss its
 * descendants, and fires when the spawning thread ends. Instead we keep both ends of a pipe, set up
 * for signal-driven I/O with the child's process group as the owner. When the kernel closes one
 * end, the other reports that with the signal of our choice, to the whole group.
 *
 * The child has to be set up between fork() and exec(). A launcher has room for one such function,
 * and it cannot be read back, so setting ours would silently drop one of the program's, which may
 * be what gives up root. So ours is a fork handler. GLib documents that it forks unless the child
 * inherits all descriptors and has no setup function or directory of its own;
 * gw_process_group_is_separate() tells whether it did. */

#include "app/process-group.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct _GwProcessGroup
{
  int pipe_fds[2];
  gboolean is_separate; /* the child has a session, and so a process group, of its own */
};

/* The group whose child this thread is spawning. */
static thread_local GwProcessGroup *spawning;

/* As for kill(), a negative @owner is a process group. */
static void
group_set_owner (const GwProcessGroup *self, pid_t owner)
{
  fcntl (self->pipe_fds[0], F_SETOWN, owner);
  fcntl (self->pipe_fds[1], F_SETOWN, owner);
}

static void
after_fork_in_parent (void)
{
  if (spawning != NULL)
    spawning->is_separate = TRUE;
}

/* exec() resets handlers, but keeps ignored signals and the mask. */
static void
reset_signals (void)
{
  sigset_t none;

  for (int number = 1; number < NSIG; number++)
    sigaction (number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
  sigemptyset (&none);
  pthread_sigmask (SIG_SETMASK, &none, NULL);
}

/* The child shares the pipe's open files with its parent, and so sets their owner for both. */
static void
after_fork_in_child (void)
{
  if (spawning == NULL)
    return;

  group_set_owner (spawning, -setsid ());
  reset_signals ();
  spawning = NULL;
}

static void
install_fork_handlers (void)
{
  pthread_atfork (NULL, after_fork_in_parent, after_fork_in_child);
}

static gboolean
signal_on_close (int fd, int signal_number)
{
  return fcntl (fd, F_SETSIG, signal_number) == 0 && fcntl (fd, F_SETFL, O_ASYNC) == 0;
}

/* The group gets @last_signal when it is freed, or when this process ends. */
GwProcessGroup *
gw_process_group_new (int last_signal, GError **error)
{
  g_autoptr (GwProcessGroup) self = g_new (GwProcessGroup, 1);

  *self = (GwProcessGroup){ .pipe_fds = { -1, -1 } };
  if (pipe2 (self->pipe_fds, O_CLOEXEC) == 0)
    {
      self->pipe_fds[0] = gw_fd_above_stdio (self->pipe_fds[0]);
      self->pipe_fds[1] = gw_fd_above_stdio (self->pipe_fds[1]);
      if (signal_on_close (self->pipe_fds[0], last_signal) &&
          signal_on_close (self->pipe_fds[1], last_signal))
        return g_steal_pointer (&self);
    }

  int code = errno;

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (code),
               "Cannot make a pipe to watch the child: %s", g_strerror (code));
  return NULL;
}

void
gw_process_group_free (GwProcessGroup *self)
{
  for (gsize i = 0; i < G_N_ELEMENTS (self->pipe_fds); i++)
    if (self->pipe_fds[i] >= 0)
      close (self->pipe_fds[i]);
  g_free (self);
}

/* A child that has stayed in our group can still be ended with us, without its descendants. */
static void
group_adopt_process (GwProcessGroup *self, GSubprocess *process)
{
  const char *identifier = g_subprocess_get_identifier (process);

  if (identifier != NULL)
    group_set_owner (self, (pid_t) g_ascii_strtoll (identifier, NULL, 10));
}

/* Starts the group's first process. Call it once. */
GSubprocess *
gw_process_group_spawn (GwProcessGroup *self,
                        GSubprocessLauncher *launcher,
                        const char *const *argv,
                        GError **error)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;

  pthread_once (&once, install_fork_handlers);
  spawning = self;
  GSubprocess *process = g_subprocess_launcher_spawnv (launcher, argv, error);
  spawning = NULL;

  if (process != NULL && !self->is_separate)
    group_adopt_process (self, process);
  return process;
}

gboolean
gw_process_group_is_separate (const GwProcessGroup *self)
{
  return self->is_separate;
}

/* Returns 0 once the group has gone. Unlike a number that we kept, this cannot have been reused. */
static pid_t
group_get_id (const GwProcessGroup *self)
{
  struct f_owner_ex owner;

  if (fcntl (self->pipe_fds[0], F_GETOWN_EX, &owner) < 0 || owner.type != F_OWNER_PGRP)
    return 0;
  return owner.pid;
}

/* A process whose first thread has ended shows as a zombie too, while its other threads run on. */
static gboolean
process_has_ended (pid_t pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/status", pid);
  g_autofree char *status = NULL;

  if (!g_file_get_contents (path, &status, NULL, NULL))
    return TRUE;

  return strstr (status, "\nState:\tZ") != NULL && strstr (status, "\nThreads:\t1\n") != NULL;
}

/* Zombies do not count, since in a container there may be nobody to reap them. */
gboolean
gw_process_group_is_empty (const GwProcessGroup *self)
{
  pid_t group_id = group_get_id (self);

  if (group_id == 0)
    return TRUE;

  g_autoptr (GDir) processes = g_dir_open ("/proc", 0, NULL);
  const char *entry;

  while (processes != NULL && (entry = g_dir_read_name (processes)) != NULL)
    {
      pid_t pid = (pid_t) g_ascii_strtoll (entry, NULL, 10);

      if (pid > 0 && getpgid (pid) == group_id && !process_has_ended (pid))
        return FALSE;
    }

  return TRUE;
}

void
gw_process_group_signal (const GwProcessGroup *self, int signal_number)
{
  pid_t group_id = group_get_id (self);

  if (group_id != 0)
    killpg (group_id, signal_number);
}
