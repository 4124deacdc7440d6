package v1

// Hub says that every other version of Website converts to and from this version.
func (*Website) Hub() {}
