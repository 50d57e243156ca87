/* SPDX-License-Identifier: MIT */

/* Records reach journald in its native protocol, on a socket of our own. sd_journal_sendv() will
 * not do: it blocks when journald stops reading, and it cannot tell when journald has read a
 * record. That matters because journald finds the sender's unit in /proc, so the last records of a
 * process that has already gone belong to no unit, and an audit cannot trust them. */

#include "report/log.h"

#include "base/journald.h"
#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-login.h>
#include <unistd.h>

static gboolean
write_journal (int fd, const GwMessage *message)
{
  gssize n_sent = send (fd, message->text->str, message->text->len, MSG_NOSIGNAL);

  /* journald's socket unit has been restarted. */
  if (n_sent < 0 && errno != EAGAIN && gw_datagram_reconnect (fd, GW_JOURNALD_SOCKET))
    n_sent = send (fd, message->text->str, message->text->len, MSG_NOSIGNAL);
  return n_sent >= 0 || errno != EAGAIN;
}

/* In `program 2>&1 | tee`, Ctrl-C ends the reader first; SIGPIPE must not then end the stop. */
static gboolean
write_stderr (int fd, const GwMessage *message)
{
  sigset_t broken_pipe;
  sigset_t mask;
  gssize n_written;

  sigemptyset (&broken_pipe);
  sigaddset (&broken_pipe, SIGPIPE);
  pthread_sigmask (SIG_BLOCK, &broken_pipe, &mask);
  n_written = TEMP_FAILURE_RETRY (write (fd, message->text->str, message->text->len));

  int code = n_written < 0 ? errno : 0;

  if (code == EPIPE)
    sigtimedwait (&broken_pipe, NULL, &(struct timespec){});
  pthread_sigmask (SIG_SETMASK, &mask, NULL);
  return code != EAGAIN;
}

/* The manager's variables are often inherited by programs that it did not start itself. */
static gboolean
is_service (void)
{
  const char *pid = g_getenv ("SYSTEMD_EXEC_PID");

  return g_getenv ("INVOCATION_ID") != NULL &&
         (g_getenv ("NOTIFY_SOCKET") != NULL ||
          (pid != NULL && g_ascii_strtoll (pid, NULL, 10) == getpid ()));
}

static void
append_field (GString *fields, const char *key, const char *value)
{
  if (value == NULL)
    return;

  g_string_append (fields, key);
  gw_text_append (fields, value, GW_NAME_MAX);
  g_string_append_c (fields, '\n');
}

static GwOutlet *
open_journal (GwLog *self)
{
  static GwOutlet outlet = { GW_OUTLET_INIT, .write = write_journal, .never_blocks = TRUE };
  g_autofree char *unit = NULL;

  outlet.fd = gw_datagram_connect (GW_JOURNALD_SOCKET);
  if (outlet.fd < 0)
    return NULL;

  setsockopt (outlet.fd, SOL_SOCKET, SO_SNDBUF, &(int){ 1 << 20 }, sizeof (int));
  if (sd_pid_get_user_unit (0, &unit) < 0)
    sd_pid_get_unit (0, &unit);

  self->origin = g_string_new (NULL);
  append_field (self->origin, "SYSLOG_IDENTIFIER=", self->program);
  append_field (self->origin, "GRACEWELL_UNIT=", unit);
  append_field (self->origin, "GRACEWELL_INVOCATION_ID=", g_getenv ("INVOCATION_ID"));
  return &outlet;
}

/* Only the lifecycle that owns the process calls this. */
const GwLog *
gw_log_open (void)
{
  static GwOutlet terminal = { GW_OUTLET_INIT, .write = write_stderr, .merge_limit = PIPE_BUF };
  static GwLog self;
  static pid_t opened_by;
  struct stat status;

  if (opened_by != getpid ())
    gw_outlet_reset_after_fork (&terminal);
  if (opened_by != getpid () && self.journal != NULL)
    gw_outlet_reset_after_fork (self.journal);
  opened_by = getpid ();

  if (self.program != NULL)
    return &self;

  gboolean has_stderr = fstat (STDERR_FILENO, &status) == 0;
  gboolean stderr_is_journal = has_stderr && g_log_writer_is_journald (STDERR_FILENO);

  self.program = gw_text_clean (program_invocation_short_name, GW_NAME_MAX);
  if (stderr_is_journal || is_service ())
    self.journal = open_journal (&self);
  if (has_stderr && (!stderr_is_journal || self.journal == NULL))
    {
      terminal.fd = STDERR_FILENO;
      self.terminal = &terminal;
    }

  return &self;
}

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking, so a line is no longer. */
void
gw_log_print (const GwLog *self, const char *line)
{
  if (self->terminal == NULL)
    return;

  GString *text = g_string_sized_new (128);

  g_string_append (text, self->program);
  g_string_append (text, ": ");
  gw_text_append (text, line, PIPE_BUF - text->len - 1);
  gw_outlet_push (self->terminal, g_string_append_c (text, '\n'), -1, GW_TOPIC_NONE);
}

void
gw_log_flush (const GwLog *self, GwCaller caller)
{
  if (self->journal != NULL)
    gw_outlet_flush (self->journal, caller);
  if (self->terminal != NULL)
    gw_outlet_flush (self->terminal, caller);
}

/* Waits until every record has arrived, or @deadline has passed. */
void
gw_log_wait (const GwLog *self, GwCaller caller, gint64 deadline)
{
  if (self->terminal != NULL)
    gw_outlet_wait (self->terminal, caller, deadline);
  if (self->journal != NULL)
    {
      gw_outlet_wait (self->journal, caller, deadline);
      gw_journald_wait (self->journal->fd, deadline);
    }
}
