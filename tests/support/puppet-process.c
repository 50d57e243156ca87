/* SPDX-License-Identifier: MIT */

/* What the puppet can do to its process. */

#include "puppet.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

static void
say (Script *script)
{
  g_print ("%s\n", script->value);
}

static void
say_buffered (Script *script)
{
  puts (script->value);
}

static void
notify (Script *script)
{
  sd_notify (FALSE, script->value);
}

static void
call_exit (Script *script)
{
  exit (number (script));
}

static void
crash (Script *script)
{
  signal (SIGSEGV, SIG_DFL);
  raise (SIGSEGV);
}

static void
raise_signal (Script *script)
{
  kill (getpid (), number (script));
}

static gboolean
on_own_signal (gpointer data)
{
  g_print ("own handler\n");
  return G_SOURCE_CONTINUE;
}

static void
handle_signal (Script *script)
{
  g_unix_signal_add (number (script), on_own_signal, NULL);
}

/* The child gets the signal in the value, or else calls exit(). */
static void
fork_child (Script *script)
{
  int status;

  if (fork () == 0)
    {
      if (number (script) != 0)
        raise (number (script));
      exit (3);
    }

  g_assert_cmpint (wait (&status), >, 0);
  g_print ("child ended with %d\n",
           WIFSIGNALED (status) ? -WTERMSIG (status) : WEXITSTATUS (status));
}

static void
use_up_descriptors (Script *script)
{
  struct rlimit limit;

  getrlimit (RLIMIT_NOFILE, &limit);
  limit.rlim_cur = 64;
  setrlimit (RLIMIT_NOFILE, &limit);
  while (open ("/dev/null", O_RDONLY) >= 0)
    continue;
}

static void
free_descriptors (Script *script)
{
  for (int fd = 48; fd < 64; fd++)
    close (fd);
}

/* No address space can hold such a stack. */
static void
use_up_threads (Script *script)
{
  pthread_attr_t attributes;

  pthread_attr_init (&attributes);
  pthread_attr_setstacksize (&attributes, G_MAXSSIZE / 2 + 1);
  g_assert_cmpint (pthread_setattr_default_np (&attributes), ==, 0);
  pthread_attr_destroy (&attributes);
}

static void
flood_log (Script *script)
{
  for (int i = number (script); i > 0; i--)
    g_printerr ("noise %d\n", i);
}

static void
block_signal (Script *script)
{
  sigset_t only;

  sigemptyset (&only);
  sigaddset (&only, number (script));
  sigprocmask (SIG_BLOCK, &only, NULL);
}

static void
reset_signal (Script *script)
{
  signal (number (script), SIG_DFL);
}

static void
write_to_broken_pipe (Script *script)
{
  int ends[2];

  g_assert_no_errno (pipe (ends));
  close (ends[0]);
  g_assert_cmpint (write (ends[1], "", 1), ==, -1);
  close (ends[1]);
}

static void
hang_at_exit_handler (void)
{
  hang (NULL);
}

static void
hang_at_exit (Script *script)
{
  atexit (hang_at_exit_handler);
}

static void
say_at_exit_handler (void)
{
  puts ("exit handler");
}

static void
say_at_exit (Script *script)
{
  atexit (say_at_exit_handler);
}

/* As a daemon does that goes into the background once it has read its options. */
static void
fork_with_new_lifecycle (Script *script)
{
  int status;

  if (fork () != 0)
    {
      g_assert_cmpint (wait (&status), >, 0);
      _exit (WIFEXITED (status) ? WEXITSTATUS (status) : 99);
    }

  lifecycle = gracewell_lifecycle_new ();
  raise (SIGTERM);
  _exit (gracewell_lifecycle_run (lifecycle));
}

static void
drop_capabilities (Script *script)
{
  struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
  struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

  g_assert_no_errno (syscall (SYS_capset, &header, none));
}

static void
enter_chroot (Script *script)
{
  if (chroot (script->value) != 0 || chdir ("/") != 0)
    g_error ("Cannot enter %s: %m", script->value);
}

static void
change_user (Script *script)
{
  g_assert_no_errno (setuid (number (script)));
}

static void
change_umask (Script *script)
{
  umask (0777);
}

static void
unset_variable (Script *script)
{
  g_unsetenv (script->value);
}

const Action process_actions[] = {
  { "say", say },
  { "say-buffered", say_buffered },
  { "notify", notify },
  { "exit", call_exit },
  { "crash", crash },
  { "raise", raise_signal },
  { "handle-signal", handle_signal },
  { "fork", fork_child },
  { "use-up-descriptors", use_up_descriptors },
  { "free-descriptors", free_descriptors },
  { "use-up-threads", use_up_threads },
  { "flood-log", flood_log },
  { "block-signal", block_signal },
  { "reset-signal", reset_signal },
  { "break-pipe", write_to_broken_pipe },
  { "hang-at-exit", hang_at_exit },
  { "say-at-exit", say_at_exit },
  { "fork-anew", fork_with_new_lifecycle },
  { "drop-capabilities", drop_capabilities },
  { "chroot", enter_chroot },
  { "setuid", change_user },
  { "change-umask", change_umask },
  { "unsetenv", unset_variable },
  { NULL },
};
