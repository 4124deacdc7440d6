package inputs

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AllNamespaces is the type of reconcile.AllNamespaces.
type AllNamespaces struct{}

// ApplyToList implements client.ListOption.
func (AllNamespaces) ApplyToList(options *client.ListOptions) { options.Namespace = "" }

// listOptions say which objects a list has.
type listOptions struct {
	// namespace is empty for the owner's, unless allNamespaces is set.
	namespace     string
	allNamespaces bool
	// selector is nil if it selects nothing.
	selector labels.Selector
}

// parseListOptions requires all the selectors. Under controller-runtime a MatchingLabelsSelector
// replaces the selectors before it, and the list then has objects that its author meant to leave out.
func parseListOptions(given []client.ListOption) (listOptions, error) {
	var parsed listOptions
	var selectors []labels.Selector
	for _, option := range given {
		if err := checkOption(option); err != nil {
			return listOptions{}, err
		}
		one := client.ListOptions{Namespace: parsed.namespace}
		option.ApplyToList(&one)
		switch {
		case one.FieldSelector != nil:
			return listOptions{}, errors.New("a list takes no field selector: select by labels, and filter the result")
		case one.Limit != 0 || one.Continue != "" || one.Raw != nil:
			return listOptions{}, errors.New("a list is always whole: give it only a namespace and label selectors")
		case one.LabelSelector != nil:
			selectors = append(selectors, one.LabelSelector)
		}
		_, all := option.(AllNamespaces)
		parsed.namespace = one.Namespace
		parsed.allNamespaces = all || parsed.allNamespaces && one.Namespace == ""
	}
	var err error
	parsed.selector, err = joinSelectors(selectors)
	return parsed, err
}

// checkOption finds a bad key in HasLabels, which would leave that key out and so select more.
func checkOption(option client.ListOption) error {
	if option == nil {
		return errors.New("an option is nil")
	}
	keys, _ := option.(client.HasLabels)
	for _, key := range keys {
		if _, err := labels.NewRequirement(key, selection.Exists, nil); err != nil {
			return fmt.Errorf("its selector is invalid: %w", err)
		}
	}
	return nil
}

// joinSelectors returns the canonical selector that requires all of selectors, or nil if that selects nothing.
// It checks each requirement: MatchingLabels takes any text, and the server would read a comma
// in a value as a further requirement.
func joinSelectors(selectors []labels.Selector) (labels.Selector, error) {
	joined := labels.NewSelector()
	for _, selector := range selectors {
		requirements, selectable := selector.Requirements()
		if !selectable {
			return nil, nil
		}
		for _, given := range requirements {
			values := slices.Sorted(slices.Values(given.ValuesUnsorted()))
			requirement, err := labels.NewRequirement(given.Key(), given.Operator(), values)
			if err != nil {
				return nil, fmt.Errorf("its selector is invalid: %w", err)
			}
			joined = joined.Add(*requirement)
		}
	}
	return joined, nil
}
