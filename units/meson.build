# Each NAME.in becomes the system unit and the user unit gracewell-NAME.
units = [
  'batch.service',
  'cache.service',
  'counter.service',
  'hello.service',
  'line-server.service',
  'line-server.socket',
  'slow-stop.service',
]

if soup_dep.found()
  units += ['http-server.service', 'http-server.socket']
endif

if json_dep.found()
  units += 'redis.service'
endif

fs = import('fs')
hardening = fs.read('hardening.conf').strip()
unit_values = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'examplesdir': examples_dir,
}

subdir('system')
subdir('user')
