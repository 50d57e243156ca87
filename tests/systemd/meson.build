systemd_tests = [
  'children',
  'lifecycle',
  'notify_reload',
  'unit_limits',
  'unit_settings',
]

# These need the command, libgracewell-soup or both.
if json_dep.found() and soup_dep.found()
  systemd_tests += [
    'audit',
    'audit_shutdown',
    'audit_upgrades',
    'bus',
    'bus_upgrades',
    'check',
    'demo',
    'documented_units',
    'http_upgrades',
    'kept',
    'on_poll_loop',
    'own_shutdown',
    'port_differential',
    'request_stages',
    'restarts',
    'run',
    'run_differential',
    'server_upgrades',
    'sessions',
    'units',
    'upgrade',
    'upgrade_interrupted',
  ]
endif

foreach name : systemd_tests
  test(name, python, args: files('test_@0@.py'.format(name)), suite: 'systemd', kwargs: tap)
endforeach

# It sleeps for a minute and a half, so it begins first.
test('long_waits', python,
  args: files('test_long_waits.py'),
  suite: ['systemd', 'long'],
  priority: 100,
  kwargs: tap,
)
