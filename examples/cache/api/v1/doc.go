// Package v1 holds the kinds of cache.example.com/v1.
//
// +groupName=cache.example.com
package v1
