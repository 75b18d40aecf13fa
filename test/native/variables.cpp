// Prints what the injected library finds in the cubin on its input: each variable and its bytes.
#include "../../native/inject/variables.cpp"

#include <cstdio>
#include <iostream>
#include <iterator>

#include "../../native/core/names.cpp"

int main() {
  for (const char* signature :
       {"std::enable_if<(2)>(1), void>::type a::k<float, b<2> >(float (*)(int))",
        "void (anonymous namespace)::a::k<1>()", "a::k(int)"}) {
    if (kl::qualified_name_in(signature) != "a::k") return 2;
  }
  const std::string cubin(std::istreambuf_iterator<char>(std::cin), {});
  if (kl::inject::variables_in(cubin, "k") ||
      kl::inject::variables_in(cubin.substr(0, 200), "a::k"))
    return 1;
  const auto variables = kl::inject::variables_in(cubin, "a::k");
  for (const auto& [symbol, initial] : variables.value()) {
    std::printf("%s ", symbol.c_str());
    for (const unsigned char byte : initial.value()) std::printf("%02x", byte);
    std::printf("\n");
  }
}
