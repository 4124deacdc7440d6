// Package scalars visits the strings, numbers and booleans of an unstructured object.
package scalars

import "strconv"

// Replace puts the result of replace in the place of each scalar of content. A path looks like
// /spec/containers/app/image: an item of a list goes by its name if it has one, and otherwise by its index.
func Replace(content map[string]any, replace func(path string, value any) any) {
	walk("", content, replace)
}

func walk(path string, value any, replace func(path string, value any) any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			value[key] = walk(path+"/"+key, inner, replace)
		}
	case []any:
		named := map[string]bool{}
		for i, item := range value {
			fields, _ := item.(map[string]any)
			key, _ := fields["name"].(string)
			if key == "" || named[key] {
				key = strconv.Itoa(i)
			}
			named[key] = true
			value[i] = walk(path+"/"+key, item, replace)
		}
	default:
		return replace(path, value)
	}
	return value
}
