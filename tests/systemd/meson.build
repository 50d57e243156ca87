
foreach name : ['lifecycle', 'units']
  test(name, python, args: files('test_@0@.py'.format(name)), suite: 'systemd', kwargs: tap)
endforeach

foreach name : soup_dep.found() ? ['request_stages', 'restarts'] : []
  test(name, python, args: files('test_@0@.py'.format(name)), suite: 'systemd', kwargs: tap)
endforeach

if json_dep.found()
  test('audit', python, args: files('test_audit.py'), suite: 'systemd', kwargs: tap)
  test('run', python, args: files('test_run.py'), suite: 'systemd', kwargs: tap)
  test('demo', python, args: files('test_demo.py'), suite: 'systemd', kwargs: tap)
endif

test('bus', python, args: files('test_bus.py'), suite: 'systemd', kwargs: tap)
