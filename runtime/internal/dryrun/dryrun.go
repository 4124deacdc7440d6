// Package dryrun finds out whether a client turns its writes into dry runs, as the
// client of a manager with Client.DryRun does. Writes that bypass the client, Events
// among them, must then be held back too.
package dryrun

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Enabled reports whether c makes dry runs only. kind is any kind that the cluster serves.
//
// A client does not reveal its options. So this starts a patch of an object with no
// name, which client-go refuses to send, and looks at the options that it was given.
// That works through any wrapper, and costs no request once c has mapped the kind.
func Enabled(ctx context.Context, c client.Client, kind schema.GroupVersionKind) (bool, error) {
	nameless := &metav1.PartialObjectMetadata{}
	nameless.SetGroupVersionKind(kind)
	var seen Probe
	err := c.Patch(ctx, nameless, client.RawPatch(types.MergePatchType, []byte("{}")), &seen)
	if seen.options == nil {
		return false, fmt.Errorf("finding out whether the client makes dry runs: %w", err)
	}
	return seen.DryRun(), nil
}

// A Probe is an option for one patch, which changes nothing.
type Probe struct{ options *client.PatchOptions }

// ApplyToPatch implements client.PatchOption.
func (p *Probe) ApplyToPatch(options *client.PatchOptions) { p.options = options }

// ApplyToSubResourcePatch implements client.SubResourcePatchOption.
func (p *Probe) ApplyToSubResourcePatch(options *client.SubResourcePatchOptions) {
	p.options = &options.PatchOptions
}

// DryRun reports, after the patch, whether it was a dry run.
func (p *Probe) DryRun() bool { return p.options != nil && len(p.options.DryRun) > 0 }
