// Package chart renders a Helm chart into objects for an applier.
//
// Each owner is a release with the owner's name and namespace. The chart is loaded and
// rendered by Helm's own code, and its hooks mean what they mean in Helm. Unlike Helm, a
// [Chart] gives the same objects each time: the passwords and certificates that templates
// make up are kept in a Secret, which is one of the objects. No value that is in use is replaced
// unless a person asks for that, with [RotateAnnotation].
//
// A program that does not import this package links none of Helm.
package chart
