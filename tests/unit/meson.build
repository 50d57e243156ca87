foreach source : run_command('sh', '-c', 'cd "$0" && ls test-*.c', meson.current_source_dir(), check: true).stdout().split()
  name = source.substring(5, -2)
  if name.startswith('audit') and not json_dep.found()
    continue
  endif
  program = executable('test-' + name, source, name in ['machine', 'model'] ? 'sim.c' : [],
    dependencies: name.startswith('audit') ? audit_dep : gracewell_private_dep,
  )
  test(name, program, suite: 'unit', kwargs: tap)
endforeach
