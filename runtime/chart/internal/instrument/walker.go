package instrument

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"text/template/parse"
)

// A walker prints one template, with its changes.
type walker struct {
	Rewriter
	*printer
	// lastText is the last text that was not blank.
	lastText []byte
	// uses counts the calls that have had each name.
	uses map[string]int
}

func (r Rewriter) newWalker(out *printer) *walker {
	return &walker{Rewriter: r, printer: out, uses: map[string]int{}}
}

func (w *walker) definition(tree *parse.Tree) {
	w.action(0, "define "+strconv.Quote(tree.Name))
	w.list(tree.Root)
	if !parse.IsEmptyTree(tree.Root) { // An empty definition must stay empty, or it would replace another.
		w.action(0, spend+" "+strconv.Itoa(textSize(tree.Root)))
	}
	w.action(0, "end")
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
		w.pipeline(node.Pipe, w.label(node.Pipe))
		if len(node.Pipe.Decl) == 0 {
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
		w.template(node)
	case *parse.BreakNode:
		w.action(node.Pos, "break")
	case *parse.ContinueNode:
		w.action(node.Pos, "continue")
	default:
		w.err = fmt.Errorf("a template has a %T, which is not supported", node)
	}
}

func (w *walker) template(node *parse.TemplateNode) {
	call := "template " + strconv.Quote(node.Name)
	if node.Pipe != nil {
		w.pipeline(node.Pipe, w.label(node.Pipe))
		call += " " + node.Pipe.String()
	}
	w.action(node.Pos, enter+" "+w.name(w.label(nil), node.Name).Quoted+` ""`)
	w.action(node.Pos, call)
	w.action(node.Pos, leave+` ""`)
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
	w.action(loop.Pos, enter+` "" ""`)
	w.branch("range", &loop.BranchNode, fmt.Sprintf("%s %d %s .", next, textSize(loop.List), key))
	w.action(0, leave+` ""`)
}

// textSize returns the most plain text that list can print, apart from the turns of its loops.
func textSize(list *parse.ListNode) (size int) {
	if list == nil {
		return 0
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			size += len(node.Text)
		case *parse.IfNode:
			size += max(textSize(node.List), textSize(node.ElseList))
		case *parse.WithNode:
			size += max(textSize(node.List), textSize(node.ElseList))
		case *parse.RangeNode:
			size += textSize(node.ElseList)
		}
	}
	return size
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
