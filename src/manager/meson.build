foreach name : run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split()
  if name in ['unit-settings.c', 'unit-rules.c'] or name.startswith('unit-')
    shared_sources += files(name)
  else
    library_sources += files(name)
  endif
endforeach
