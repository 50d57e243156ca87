
foreach name : ['lifecycle', 'hostile', 'random_signal']
  test(name, python, args: files('test_@0@.py'.format(name)), suite: 'process', kwargs: tap)
endforeach

if soup_dep.found()
  test('servers', python, args: files('test_servers.py'), suite: 'process', kwargs: tap)
endif

foreach name : json_dep.found() ? ['audit', 'audit_output', 'run', 'run_terminal'] : []
  test(name, python, args: files('test_@0@.py'.format(name)), suite: 'process', kwargs: tap)
endforeach

foreach name : ['application', 'bus'] + (gtk_dep.found() ? ['gtk'] : [])
  test(name, python, args: files('test_@0@.py'.format(name)), suite: 'process', kwargs: tap)
endforeach
