// Package instrument rewrites templates so that they report what they are doing.
//
// Helm's engine lets a caller replace a function, but does not tell the function where it
// was called from, and cannot be stopped. A rewritten template gives the same output and
// has the same line numbers. It also names each call that makes up a value, and calls
// a [Trace] at each include and each turn of a loop.
package instrument

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// The functions that a rewritten template calls. No template may call them itself.
const (
	prefix    = "_trace"
	beginFile = prefix + "File"
	enter     = prefix + "Enter"
	enterText = prefix + "Text"
	push      = prefix + "Push"
	leave     = prefix + "Leave"
	next      = prefix + "Next"
	measure   = prefix + "Size"
)

// A Rewriter rewrites templates. Its Generators are the functions that get the name of the call as a first argument.
type Rewriter struct{ Generators []string }

// File rewrites a file of a chart. If that does not parse it is returned as it is, for the engine to report.
func (r Rewriter) File(name, text string) (string, error) {
	if strings.HasPrefix(path.Base(name), "_") { // It only holds definitions.
		return r.rewrite(text, "", false)
	}
	return r.rewrite(text, name, false)
}

func (r Rewriter) rewrite(text, file string, measureAll bool) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	top, definitions := parse.New("\x00"), map[string]*parse.Tree{}
	top.Mode = parse.SkipFuncCheck
	if _, err := top.Parse(text, "", "", definitions); err != nil {
		return text, nil //nolint:nilerr // The engine fails on it too, and names the file.
	}
	delete(definitions, top.Name)
	pending := slices.SortedFunc(maps.Values(definitions), func(a, b *parse.Tree) int { return int(a.Root.Pos - b.Root.Pos) })

	out := newPrinter(text)
	var err error
	newWalker := func() *walker {
		return &walker{Rewriter: r, printer: out, err: &err, measuring: measureAll, uses: map[string]int{}}
	}
	defineUpTo := func(end parse.Pos) {
		for ; len(pending) > 0 && pending[0].Root.Pos < end; pending = pending[1:] {
			out.action(0, "define "+strconv.Quote(pending[0].Name))
			newWalker().list(pending[0].Root)
			out.action(0, "end")
		}
	}
	if file != "" {
		out.action(0, beginFile+" $ "+strconv.Quote(file))
	}
	w := newWalker()
	for _, node := range top.Root.Nodes {
		defineUpTo(node.Position())
		w.node(node)
	}
	defineUpTo(parse.Pos(len(text) + 1))
	if file != "" {
		out.action(0, leave+` ""`)
	}
	return out.String(), err
}

// A walker prints one template, with its changes.
type walker struct {
	Rewriter
	*printer
	err *error
	// measuring is set where actions may run without bound, so that their results count against the limit.
	measuring bool
	// lastText is the last text that was not blank.
	lastText []byte
	// uses counts the calls that have had each name.
	uses map[string]int
}

func (w *walker) list(list *parse.ListNode) {
	for _, node := range list.Nodes {
		w.node(node)
	}
}

func (w *walker) node(node parse.Node) {
	switch node := node.(type) {
	case *parse.TextNode:
		if slices.ContainsFunc(node.Text, isWordByte) {
			w.lastText = node.Text
		}
		w.text(node.Text)
	case *parse.ActionNode:
		if w.pipeline(node.Pipe, w.label(node.Pipe)); w.measuring {
			node.Pipe.Cmds = append(node.Pipe.Cmds, command(parse.NewIdentifier(measure)))
		}
		w.action(node.Pos, node.Pipe.String())
	case *parse.IfNode:
		w.branch("if", &node.BranchNode, "")
	case *parse.WithNode:
		w.branch("with", &node.BranchNode, "")
	case *parse.RangeNode:
		w.loop(node)
	case *parse.TemplateNode:
		call := "template " + strconv.Quote(node.Name)
		if node.Pipe != nil {
			w.pipeline(node.Pipe, w.label(node.Pipe))
			call += " " + node.Pipe.String()
		}
		w.action(node.Pos, push+" "+w.name(w.label(nil), node.Name).Quoted)
		w.action(node.Pos, call)
		w.action(node.Pos, leave+` ""`)
	case *parse.BreakNode:
		w.action(node.Pos, "break")
	case *parse.ContinueNode:
		w.action(node.Pos, "continue")
	default:
		*w.err = fmt.Errorf("a template has a %T, which is not supported", node)
	}
}

func (w *walker) branch(keyword string, branch *parse.BranchNode, first string) {
	w.pipeline(branch.Pipe, w.label(branch.Pipe))
	w.action(branch.Pos, keyword+" "+branch.Pipe.String())
	if first != "" {
		w.action(branch.Pos, first)
	}
	w.list(branch.List)
	if branch.ElseList != nil {
		w.action(0, "else")
		w.list(branch.ElseList)
	}
	w.action(0, "end")
}

func (w *walker) loop(loop *parse.RangeNode) {
	key := "0"
	if len(loop.Pipe.Decl) == 2 {
		key = loop.Pipe.Decl[0].String()
	}
	defer func(was bool) { w.measuring = was }(w.measuring)
	w.measuring = true
	w.action(loop.Pos, push+` ""`)
	w.branch("range", &loop.BranchNode, fmt.Sprintf("%s %d %s .", next, len(loop.List.String()), key))
	w.action(0, leave+` ""`)
}

func (w *walker) pipeline(pipe *parse.PipeNode, label string) {
	var commands []*parse.CommandNode
	for _, cmd := range pipe.Cmds {
		commands = append(commands, cmd)
		function, isCall := cmd.Args[0].(*parse.IdentifierNode)
		for i, arg := range cmd.Args {
			if i > 0 || !isCall {
				cmd.Args[i] = w.operand(arg, label)
			}
		}
		switch {
		case !isCall:
		case strings.HasPrefix(function.Ident, prefix):
			*w.err = fmt.Errorf("function %q not defined", function.Ident)
		case slices.Contains(w.Generators, function.Ident):
			cmd.Args = slices.Insert(cmd.Args, 1, parse.Node(w.name(label, function.Ident)))
		case len(cmd.Args) > 1 && (function.Ident == "include" || function.Ident == "tpl"):
			report, callee := enterText, function.Ident
			if function.Ident == "include" {
				report = enter
				if literal, ok := cmd.Args[1].(*parse.StringNode); ok {
					callee = literal.Text
				}
			}
			cmd.Args[1] = call(parse.NewIdentifier(report), w.name(label, callee), cmd.Args[1])
			commands = append(commands, command(parse.NewIdentifier(leave)))
		}
	}
	pipe.Cmds = commands
}

func (w *walker) operand(node parse.Node, label string) parse.Node {
	switch node := node.(type) {
	case *parse.IdentifierNode: // It is a call with no arguments.
		return w.operand(call(node), label)
	case *parse.PipeNode:
		w.pipeline(node, label)
	case *parse.ChainNode:
		node.Node = w.operand(node.Node, label)
	}
	return node
}

var lastWord = regexp.MustCompile(`([\w.-]*\w)\W*$`)

func isWordByte(b byte) bool {
	return b == '_' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

// label says what an action is for: the variable that it sets, or else the word before it, which
// is usually a key of YAML. Unlike a line number, that stays the same when the file is edited.
func (w *walker) label(pipe *parse.PipeNode) string {
	if pipe != nil && len(pipe.Decl) > 0 {
		return pipe.Decl[len(pipe.Decl)-1].String()
	}
	const reach = 120
	if word := lastWord.FindSubmatch(w.lastText[max(0, len(w.lastText)-reach):]); word != nil {
		return string(word[1])
	}
	return ""
}

// name returns a name for a call that no other call in the template has. Values are stored under these names.
func (w *walker) name(label, callee string) *parse.StringNode {
	name := label + " " + callee
	w.uses[name]++
	name += " " + strconv.Itoa(w.uses[name])
	return &parse.StringNode{NodeType: parse.NodeString, Quoted: strconv.Quote(name), Text: name}
}

func command(args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: args}
}

func call(args ...parse.Node) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{command(args...)}}
}

var (
	wrappedArgument = regexp.MustCompile(`\(` + prefix + `\w+ "[^"]*" ([^()]*)\)`)
	nextTurn        = regexp.MustCompile(`<` + next + ` [^>]*>`)
	addedWords      = regexp.MustCompile(` \| ` + prefix + `\w+|error calling ` + prefix + `\w+: |` + prefix + `\w+( "[^"]*")? ?| "[^" ]* [^" ]+ \d+"`)
)

// Conceal takes what the rewriting added out of the text of an error.
func Conceal(message string) string {
	message = nextTurn.ReplaceAllString(message, "<range>")
	return addedWords.ReplaceAllString(wrappedArgument.ReplaceAllString(message, "$1"), "")
}
