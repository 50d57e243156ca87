run_words_sources = files('words.c')
cli_sources += run_words_sources + files(
  'children.c',
  'commands.c',
  'notify.c',
  'options.c',
  'program.c',
  'relay.c',
  'run.c',
  'sweep.c',
  'warden.c',
)

install_man('gracewell-run.1')
