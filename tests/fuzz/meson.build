# Name: what the target needs beyond its own source.
fuzzers = {
  'address': gracewell_private_dep,
  'framing': declare_dependency(
    sources: files('../../src/soup/framing.c'),
    dependencies: gracewell_private_dep,
  ),
  'handover': gracewell_private_dep,
  'time-span': gracewell_private_dep,
  'unit-rules': gracewell_private_dep,
  'upgrade-channel': gracewell_private_dep,
}

if json_dep.found()
  fuzzers += {'audit-date': audit_dep, 'audit-records': audit_dep}
  fuzzers += {
    'run-notification': declare_dependency(
      sources: run_notification_sources,
      dependencies: audit_dep,
    ),
  }
endif

# Every build compiles them, so that they keep up with the code.
foreach name, needs : fuzzers
  if get_option('fuzz')
    executable(name, name + '.c', dependencies: needs, link_args: '-fsanitize=fuzzer')
  else
    static_library(name, name + '.c', dependencies: needs)
  endif
endforeach
