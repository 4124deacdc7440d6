package deepcopy

import (
	"slices"
	"strings"

	"k8s.io/gengo/v2/types"
)

const (
	skipMarker   = "+k8s:deepcopy-gen=false"
	objectMarker = "+k8s:deepcopy-gen:interfaces=" + runtimePath + ".Object"
	metaPath     = "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// translateMarkers says in the generator's dialect what kubebuilder's markers
// say, or what the shape of a type with no markers implies.
func translateMarkers(t *types.Type) {
	comments := slices.Concat(t.SecondClosestCommentLines, t.CommentLines)
	marked := func(marker string) bool {
		return slices.ContainsFunc(comments, func(line string) bool { return strings.TrimSpace(line) == marker })
	}

	if marked("+kubebuilder:object:generate=false") && !marked(skipMarker) {
		t.CommentLines = append(t.CommentLines, skipMarker)
	}
	isObject := marked("+kubebuilder:object:root=true") || marked("+kubebuilder:object:root") ||
		embeds(t, "TypeMeta") && (embeds(t, "ObjectMeta") || embeds(t, "ListMeta"))
	if isObject && t.Methods["DeepCopyObject"] == nil {
		t.CommentLines = append(t.CommentLines, objectMarker)
	}
}

// embeds reports whether t embeds metav1's type of that name, at any depth.
func embeds(t *types.Type, meta string) bool {
	return slices.ContainsFunc(t.Members, func(m types.Member) bool {
		return m.Embedded && (m.Type.Name == types.Name{Package: metaPath, Name: meta} || embeds(m.Type, meta))
	})
}
