package object

import (
	"strings"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// bookkeeping is the annotations of ours that are not policy.
var bookkeeping = []string{
	wellknown.MemberAnnotation, wellknown.DigestAnnotation, wellknown.AddedAnnotation, wellknown.ReleasedAnnotation,
	wellknown.CarryOverAnnotation, wellknown.InputsAnnotation, wellknown.ReloadedAnnotation,
	wellknown.RetryAnnotation, wellknown.PausedAnnotation, wellknown.SkipDeleteHooksAnnotation,
	wellknown.ExplicitAnnotation, wellknown.RotateAnnotation,
}

// StoredPolicy is the policy that stays on a live object, because pruning reads it there.
var StoredPolicy = []string{
	wellknown.KeepAnnotation, wellknown.DisposableAnnotation, wellknown.WaveAnnotation, wellknown.HookAnnotation,
	wellknown.FirstAnnotation,
}

// Ours reports whether a label or annotation describes its object to an applier.
func Ours(key string) bool { return strings.HasPrefix(key, wellknown.Domain+"/") }

// IsRolloutLabel reports whether key is one of the labels that hold a place among the paced rollouts.
func IsRolloutLabel(key string) bool {
	return key == wellknown.RolloutLabel || key == wellknown.RolloutCauseLabel
}
