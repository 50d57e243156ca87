# Name: its other sources.
unit_tests = {
  'address': [],
  'embedded': [],
  'gio-listeners': [],
  'handover': [],
  'loop': [],
  'machine': 'sim.c',
  'model': 'sim.c',
  'queue': [],
  'reconnects': '../../src/soup/reconnects.c',
  'server-object': [],
  'signal-arrival': [],
  'text': [],
  'unit-rules': [],
}

foreach name, sources : unit_tests
  program = executable('test-' + name, 'test-' + name + '.c', sources,
    dependencies: gracewell_private_dep,
  )
  test(name, program, suite: 'unit', kwargs: tap)
endforeach

if json_dep.found()
  program = executable('test-audit-date', 'test-audit-date.c', dependencies: audit_dep)
  test('audit-date', program, suite: 'unit', kwargs: tap)
endif
