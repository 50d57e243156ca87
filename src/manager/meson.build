foreach name : run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split()
  if name == 'position.c' or name.startswith('unit-')
    shared_sources += files(name)
  else
    library_sources += files(name)
  endif
endforeach
