model: models/mlp.json
format: cpp
namespace: mine
output: out.hpp
