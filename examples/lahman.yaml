# Which hand does a player bat with? graft train examples/lahman.yaml dataset.path=FOLDER
# The folder has the tables of Lahman's baseball database as they are.
dataset:
  path: lahman
  undirected: true
  drop_unknown: true # the all-stars' table spells some teams otherwise
  vertices:
    player:
      file: People.csv
      id: playerID
      label: bats
      features: [birthYear, birthCountry, weight, height, throws, debut, finalGame]
    team:
      file: Teams.csv
      id: [yearID, teamID]
      features: [lgID, Rank, W, L, R, HR, SB, ERA, attendance]
    school: {file: Schools.csv, id: schoolID, features: [state]}
  relations:
    paid_by: {file: Salaries.csv, source: player, target: team}
    all_star_of: {file: AllstarFull.csv, source: player, target: team}
    went_to: {file: CollegePlaying.csv, source: player, target: school}
model: {type: rgcn, hidden: 32}
train: {epochs: 200, patience: 30}
output: ../runs/lahman
