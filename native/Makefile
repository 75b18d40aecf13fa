# Run by scripts/nativeBuild.ts, which finds the folder that holds cuda.h and passes it as CUDA_INCLUDE.
# CUPTI_INCLUDE is the folder of CUPTI's headers. Without them, nothing can be recorded or captured.

BUILD := ../build/native
DIST := ../dist
ADDON := $(DIST)/kernel_lens.node
LIBRARY := $(DIST)/libkernel_lens.so
INJECTED := $(DIST)/libkernel_lens_inject.so
FILES := $(DIST)/libkernel_lens_files.so
GUARD := $(DIST)/kernel_lens_guard
CORE := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard core/*.cpp))
OBJECTS := $(CORE) $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard addon/*.cpp calls/*.cpp))
INJECT := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard inject/*.cpp)) $(BUILD)/core/driver.o $(BUILD)/core/names.o
SWAP := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard swap/*.cpp))
WATCH := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard files/*.cpp))

CXXFLAGS ?= -O2
FLAGS := -std=c++17 -fPIC -fvisibility=hidden -pthread -Wall -Wextra -MMD -MP \
  -DNAPI_VERSION=8 -DNAPI_CPP_EXCEPTIONS \
  -isystem ../node_modules/node-addon-api -isystem ../node_modules/node-api-headers/include \
  -idirafter "$(CUDA_INCLUDE)" $(if $(CUPTI_INCLUDE),-idirafter "$(CUPTI_INCLUDE)")

# CUPTI's headers include the runtime's, which some installations lack.
CAN_INJECT := $(shell $(CXX) $(filter-out -M%,$(FLAGS)) -E -include cupti.h -xc++ /dev/null >/dev/null 2>&1 && echo yes)

all: $(ADDON) $(LIBRARY) $(FILES) $(GUARD) $(if $(CAN_INJECT),$(INJECTED))

# Each binary has its own C++ library, since its process may have loaded an older one.
LINK = $(CXX) $(CXXFLAGS) $(LDFLAGS) -pthread -static-libstdc++ -Wl,--exclude-libs,ALL -o $@ $^ -ldl

$(ADDON): $(OBJECTS)
$(LIBRARY): $(CORE) $(SWAP)
$(INJECTED): $(INJECT)
$(FILES): $(WATCH)
$(ADDON) $(LIBRARY) $(INJECTED) $(FILES):
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,nodelete

$(GUARD): $(BUILD)/guard/guard.o $(BUILD)/core/nvml.o
	@mkdir -p $(@D)
	$(LINK)

$(BUILD)/%.o: %.cpp Makefile $(BUILD)/tools.txt
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) $(CXXFLAGS) -c -o $@ $<

$(BUILD)/core/harness.o: kernels/harness.ptx

# Rewritten only when it changes, so that another compiler or headers installed later are noticed.
TOOLS := $(subst ",,$(CXX) $(CXXFLAGS) $(LDFLAGS) $(CUDA_INCLUDE) $(CUPTI_INCLUDE))
$(BUILD)/tools.txt: FORCE
	@mkdir -p $(@D)
	@echo "$(TOOLS)" | cmp -s - $@ || echo "$(TOOLS)" > $@
FORCE:

-include $(OBJECTS:.o=.d) $(INJECT:.o=.d) $(SWAP:.o=.d) $(WATCH:.o=.d) $(BUILD)/guard/guard.d
