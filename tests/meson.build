python = import('python').find_installation(modules: ['tap'], required: get_option('tests'))
if not python.found()
  subdir_done()
endif

test_env = environment({
  'CC': ' '.join(cc.cmd_array()),
  'GRACEWELL_BUILD_DIR': meson.project_build_root(),
  'G_DEBUG': 'fatal-warnings',
  'G_SLICE': 'always-malloc',
  'PYTHONDONTWRITEBYTECODE': '1',
  'PYTHONPATH': meson.current_source_dir() / 'support',
})
tap = {'protocol': 'tap', 'env': test_env, 'timeout': 900}

subdir('support')
subdir('unit')
subdir('process')
subdir('systemd')
subdir('bindings')
subdir('docs')
subdir('packaging')
subdir('bench')
subdir('fuzz')
