// Package v2alpha1 holds the next Website API, which groups the fields of v1.
//
// +groupName=web.example.com
package v2alpha1
