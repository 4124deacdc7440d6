package instrument

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"
)

// Helm and package template keep these functions to themselves, so they cannot be given a budget.
// Their arguments are measured in the template instead.
var (
	encoder = regexp.MustCompile(`^(to|mustTo)(Yaml|YamlPretty|Json|Toml)$`)
	decoder = regexp.MustCompile(`^(from|mustFrom)(Yaml|Json|Toml)(Array)?$`)
)

func (w *walker) pipeline(pipe *parse.PipeNode, label string) {
	var commands []*parse.CommandNode
	for i, cmd := range pipe.Cmds {
		function, isCall := cmd.Args[0].(*parse.IdentifierNode)
		for j, arg := range cmd.Args {
			if j > 0 || !isCall {
				cmd.Args[j] = w.operand(arg, label)
			}
		}
		if !isCall {
			commands = append(commands, cmd)
			continue
		}
		if check := checkOfArguments(function.Ident, cmd.Args[1:]); check != "" {
			checkOperands(cmd, check)
			if i > 0 {
				commands = append(commands, command(parse.NewIdentifier(check)))
			}
		}
		commands = append(commands, w.call(function.Ident, cmd, label)...)
	}
	pipe.Cmds = commands
}

// call returns the commands that take the place of cmd.
func (w *walker) call(function string, cmd *parse.CommandNode, label string) []*parse.CommandNode {
	switch {
	case strings.HasPrefix(function, prefix):
		w.err = fmt.Errorf("function %q not defined", function)
	case slices.Contains(w.Generators, function):
		cmd.Args = slices.Insert(cmd.Args, 1, parse.Node(w.name(label, function)))
	case len(cmd.Args) > 1 && (function == "include" || function == "tpl"):
		report, callee := enterText, function
		if function == "include" {
			report = enter
			if literal, ok := cmd.Args[1].(*parse.StringNode); ok {
				callee = literal.Text
			}
		}
		cmd.Args[1] = parenthesized(command(parse.NewIdentifier(report), w.name(label, callee), cmd.Args[1]))
		return []*parse.CommandNode{cmd, command(parse.NewIdentifier(leave))}
	}
	return []*parse.CommandNode{cmd}
}

func (w *walker) operand(node parse.Node, label string) parse.Node {
	switch node := node.(type) {
	case *parse.IdentifierNode: // It is a call with no arguments.
		return w.operand(parenthesized(command(node)), label)
	case *parse.PipeNode:
		w.pipeline(node, label)
	case *parse.ChainNode:
		node.Node = w.operand(node.Node, label)
	}
	return node
}

// checkOfArguments returns the function that a call's arguments must pass through, or "".
func checkOfArguments(function string, args []parse.Node) string {
	switch {
	case encoder.MatchString(function):
		return measure
	case decoder.MatchString(function):
		return parsed
	case (function == "eq" || function == "ne") && (len(args) > 2 || !slices.ContainsFunc(args, isLiteral)):
		return measure // The error for two maps prints them.
	}
	return ""
}

func checkOperands(cmd *parse.CommandNode, check string) {
	for i := 1; i < len(cmd.Args); i++ {
		if _, isNil := cmd.Args[i].(*parse.NilNode); !isNil {
			cmd.Args[i] = parenthesized(command(cmd.Args[i]), command(parse.NewIdentifier(check)))
		}
	}
}

func isLiteral(node parse.Node) bool {
	literals := []parse.NodeType{parse.NodeString, parse.NodeNumber, parse.NodeBool, parse.NodeNil}
	return slices.Contains(literals, node.Type())
}

func command(args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: args}
}

func parenthesized(commands ...*parse.CommandNode) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Cmds: commands}
}
