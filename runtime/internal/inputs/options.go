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

// listOptions are those of controller-runtime's options that a list takes.
type listOptions struct {
	// namespace is empty for the owner's, unless allNamespaces is set.
	namespace     string
	allNamespaces bool
	// selector is nil if it selects nothing.
	selector labels.Selector
}

func parseListOptions(given []client.ListOption) (listOptions, error) {
	var all client.ListOptions
	var allNamespaces bool
	for _, option := range given {
		if err := checkOption(option); err != nil {
			return listOptions{}, err
		}
		option.ApplyToList(&all)
		allNamespaces = allNamespaces || option == client.ListOption(AllNamespaces{})
	}
	switch {
	case all.FieldSelector != nil:
		return listOptions{}, errors.New("a list takes no field selector: select by labels, and filter the result")
	case all.Limit != 0 || all.Continue != "" || all.Raw != nil:
		return listOptions{}, errors.New("a list is always whole: give it only a namespace and label selectors")
	}
	selector, err := checkedSelector(all.LabelSelector)
	return listOptions{namespace: all.Namespace, allNamespaces: allNamespaces && all.Namespace == "", selector: selector}, err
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

// checkedSelector returns selector in its canonical form, or nil if it selects nothing.
// MatchingLabels takes any text, and the server would read a comma in a value as a further requirement.
func checkedSelector(selector labels.Selector) (labels.Selector, error) {
	checked := labels.NewSelector()
	if selector == nil {
		return checked, nil
	}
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
		checked = checked.Add(*requirement)
	}
	return checked, nil
}
