# All but the command's entry point, which tests and fuzzers link too.
audit_dep = declare_dependency(
  link_with: static_library('audit',
    'catch-up.c',
    'circumstances.c',
    'date.c',
    'entry.c',
    'files.c',
    'join.c',
    'journal.c',
    'page.c',
    'query.c',
    'recent.c',
    'run.c',
    'scan.c',
    'summary.c',
    'table.c',
    'text.c',
    'trust.c',
    'verdict.c',
    'view-detail.c',
    'view-json.c',
    'view-list.c',
    'view-summary.c',
    dependencies: cli_deps,
  ),
  dependencies: cli_deps,
  include_directories: cli_inc,
)

cli_sources += files('audit.c', 'options.c')
cli_deps += audit_dep
install_man('gracewell-audit.1')
