package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"keyhole/scenarios"
)

// The scripts ask keyhole itself, so they never fall behind it, and add file names.
var completionScripts = map[string]string{
	"bash": `_keyhole() {
  mapfile -t COMPREPLY < <("$1" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  if [ "${COMP_WORDS[1]}" = run ] && [ "$COMP_CWORD" -gt 1 ]; then
    mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -X '!*.toml' -- "$2"; compgen -d -- "$2")
  fi
}
complete -o default -o filenames -F _keyhole keyhole
`,
	"zsh": `#compdef keyhole
_keyhole() {
  local -a found=(${(f)"$($words[1] complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a found
  (( CURRENT == 2 )) || _files
}
if [ "$funcstack[1]" = _keyhole ]; then _keyhole "$@"; else compdef _keyhole keyhole; fi
`,
	"fish": `complete -c keyhole -a '(keyhole complete -- (commandline -opc)[2..-1] (commandline -ct | string collect -a))'
`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (*completionCommand) Help() string {
	return "make install puts these in place. To try one: source <(keyhole completion bash)"
}

func (c *completionCommand) Run() error {
	_, err := fmt.Print(completionScripts[c.Shell])
	return err
}

type completeCommand struct {
	Words []string `arg:"" help:"The command line, up to the word under the cursor."`
}

func (c *completeCommand) Run(parsed *kong.Context) error {
	before, current := c.Words[:len(c.Words)-1], c.Words[len(c.Words)-1]
	for _, candidate := range candidates(parsed.Model.Node, before, current) {
		if strings.HasPrefix(candidate, current) {
			fmt.Println(candidate)
		}
	}
	return nil
}

func candidates(node *kong.Node, before []string, current string) (list []string) {
	if slices.Contains(before, "--") {
		return nil
	}
	for _, child := range node.Children {
		if len(before) > 0 && child.Name == before[0] {
			return candidates(child, before[1:], current)
		}
		if !child.Hidden {
			list = append(list, child.Name)
		}
	}
	before = slices.DeleteFunc(slices.Clone(before), func(word string) bool { return word == "=" }) // bash's own word
	for _, flag := range slices.Concat(node.AllFlags(true)...) {
		if len(before) > 0 && before[len(before)-1] == "--"+flag.Name && !flag.IsBool() {
			return choices(flag.Value)
		}
		if strings.HasPrefix(current, "-") {
			list = append(list, "--"+flag.Name)
		}
	}
	for _, argument := range node.Positional {
		list = append(list, choices(argument)...)
	}
	return list
}

func choices(value *kong.Value) []string {
	if value.Name == "scenario" {
		return scenarios.Builtins()
	}
	if value.Name == "table" {
		return scenarios.Tables()
	}
	return strings.FieldsFunc(value.Enum, func(r rune) bool { return r == ',' })
}
