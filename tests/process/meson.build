process_tests = [
  'application',
  'children',
  'event_loops',
  'hostile',
  'lifecycle',
  'process_state',
  'random_signal',
  'upgrade_switch',
]

# These need the command, libgracewell-soup or both.
if json_dep.found() and soup_dep.found()
  process_tests += [
    'audit',
    'audit_causes',
    'audit_evidence',
    'audit_export',
    'audit_output',
    'audit_shutdown',
    'bus',
    'command',
    'http',
    'on_poll_loop',
    'run',
    'run_terminal',
    'servers',
  ]
endif

if gtk_dep.found()
  process_tests += 'gtk'
endif

foreach name : process_tests
  test(name, python, args: files('test_@0@.py'.format(name)), suite: 'process', kwargs: tap)
endforeach
