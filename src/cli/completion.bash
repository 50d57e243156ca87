# bash completion for gracewell(1). Commands and options come from the program's own --help.
# shellcheck shell=bash

_gracewell_offer() {
  mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# Offers the lines of stdin. Unlike `compgen -W`, this expands nothing in them.
_gracewell_offer_lines() {
  local line
  while read -r line _; do
    [[ $line == "$current"* ]] && COMPREPLY+=("${line//\\/\\\\}")
  done
}

_gracewell_offer_paths() {
  compopt -o filenames 2>/dev/null
  _gracewell_offer "$1"
}

_gracewell_offer_services() {
  local scope=--system types=service
  [[ $command == audit ]] && types=service,scope,mount,swap
  [[ " ${COMP_WORDS[*]} " == *" --user "* || $option == --user-unit ]] && scope=--user
  _gracewell_offer_lines < <({
    systemctl "$scope" list-units --all --plain --no-legend --type="$types"
    systemctl "$scope" list-unit-files --no-legend --type=service
  } 2>/dev/null)
}

# Completes the value of an option, mostly by the kind that --help names, as in --since=DATE.
_gracewell_offer_value() {
  case $option in
    --verdict)
      _gracewell_offer -W 'clean failed timeout forced killed crashed watchdog oom leftover stopping running unknown'
      return
      ;;
    -o | --output)
      _gracewell_offer -W 'short verbose json'
      return
      ;;
  esac

  case $1 in
    DIR) _gracewell_offer_paths -d ;;
    FILE | PATH) _gracewell_offer_paths -f ;;
    COMMAND) _gracewell_offer -c ;;
    SIGNAL) _gracewell_offer -A signal -X '!SIG*' ;;
    USER) _gracewell_offer -u -W all ;;
    UNIT) _gracewell_offer_services ;;
    DATE) _gracewell_offer -W 'now today yesterday' ;;
  esac
}

_gracewell() {
  local program=${1/#\~\//$HOME/} command=${COMP_WORDS[1]} help word
  local current=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
  COMPREPLY=()

  if ((COMP_CWORD == 1)); then
    _gracewell_offer_lines < <("$program" --help 2>/dev/null | sed -nE 's/^  (-h, )?([-a-z]+)  .*/\2/p')
    return
  fi

  # What follows -- in `gracewell run` is another program's command line.
  for word in "${COMP_WORDS[@]:2:COMP_CWORD-2}"; do
    [[ $word == -- && $command == run ]] || continue
    if [[ $option == -- ]]; then _gracewell_offer -c; else _gracewell_offer_paths -f; fi
    return
  done

  # bash splits --option=value into three words.
  [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $current == = ]] && current=

  help=$("$program" "$command" --help 2>/dev/null)
  if [[ $option =~ ^--?[A-Za-z][-a-z]*$ && $help =~ \ $option(,\ --[-a-z]+)?=([A-Z]+) ]]; then
    _gracewell_offer_value "${BASH_REMATCH[2]}"
  elif [[ $current != -* && $command == upgrade ]]; then
    _gracewell_offer_lines < <(cd /proc && printf '%s\n' [0-9]*)
  elif [[ $current == -* || $command == run ]]; then
    _gracewell_offer_lines < <(sed -nE 's/^ +(-., )?(--[-a-z]+).*/\2/p' <<<"$help")
  else
    _gracewell_offer_services
  fi
}

complete -F _gracewell gracewell
