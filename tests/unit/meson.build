
# Name: its other sources.
core_unit_tests = {
  'address': [],
  'embedded': [],
  'handover': [],
  'machine': 'sim.c',
  'model': 'sim.c',
  'queue': [],
  'text': [],
}

foreach name, sources : core_unit_tests
  program = executable('test-' + name, 'test-' + name + '.c', sources,
    dependencies: gracewell_private_dep,
  )
  test(name, program, suite: 'unit', kwargs: tap)
endforeach

if json_dep.found()
  program = executable('test-audit-date', 'test-audit-date.c', dependencies: audit_dep)
  test('audit-date', program, suite: 'unit', kwargs: tap)
endif
